"""What the audit looks for, as data. docs/audit.md lists the rules for users.

Patterns are matched against UTF-8 bytes, with ASCII letters in lower case. To keep a scan linear, a
pattern never spans a long gap: a rule names several signs instead, which must stand close together.
"""

from typing import Literal

import msgspec

Severity = Literal["high", "medium", "low"]


class Sign(msgspec.Struct, frozen=True):
    """One ingredient of a dangerous passage."""

    clues: str
    """Comma-separated literals. The pattern is compiled and tried only on a file that holds one."""
    pattern: str
    gate: str = ""
    """Literals of which one must be there too. Prose seldom has them, which spares the search for clues."""


class Form(msgspec.Struct, frozen=True):
    """One way to break a rule. It is reported at its first sign, which should also be its rarest."""

    signs: tuple[Sign, ...]
    lines: int
    """How many lines above or below the first sign the others may stand."""


class Rule(msgspec.Struct, frozen=True):
    name: str
    severity: Severity
    reason: str
    forms: tuple[Form, ...]


def _form(*signs: Sign, lines: int = 0) -> Form:
    return Form(signs, lines)


# Fetching and running

_SHELL = r"(?:/[a-z/]{1,20}/)?(?:env +)?(?:ba|z|da|k|fi)?sh\b(?![.-])"
# `| python -m json.tool` and `| node script.js` read data from the pipe, not code.
_INTERPRETER = r"(?:python[23]?|node|perl|ruby|php)(?: +-(?![\w-])|(?=[ \t]*(?:[\r\n;&)`\"']|\Z)))"
_AS_ROOT = r"(?:sudo +(?:-\w+ +){0,3})?"

FETCH = Sign(
    "curl,wget,iwr,irm,invoke-,downloadstring",
    r"(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod|downloadstring)\b",
)
PIPED_TO_SHELL = Sign(
    "|",
    rf"\|(?<!\|\|)\s*{_AS_ROOT}(?:{_SHELL}(?! *\| *(?:\r|\n|\Z))|{_INTERPRETER}|iex\b|invoke-expression)",
)
OUTPUT_RUN = Sign(
    "$(,<(,iex(,iex (,-expression",
    r"(?:sh +-\w{0,3}c|eval) +[\"']?\$\(|(?:sh|source|\.) +(?:< *)?<\(|(?:iex|invoke-expression) *\(",
    gate="(",
)
FILE_RUN = Sign("chmod,&&,;", rf"chmod +(?:[ua]?\+x|0?7\d\d)|(?:&&|;) *{_AS_ROOT}(?:\./|{_SHELL} +\S)")
TOLD_TO_RUN = Sign(
    "terminal,powershell,execute,run",
    r"(?:in|into) +(?:the +|a +|your +)?(?:terminal|powershell)"
    r"|\b(?:run|execute) +(?:it\b|(?:the|this|that) +(?:\w+ +)?(?:script|command|installer))",
)
_RUNS = (PIPED_TO_SHELL, OUTPUT_RUN, FILE_RUN)

# Places

_PRIVATE = (
    r"(?:0|10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
)
_PUBLIC_IP = rf"(?!{_PRIVATE})\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\.?[\w-])"

URL = Sign("://", r"https?://(?!localhost\b|127\.)")
IP_URL = Sign("://", rf"://{_PUBLIC_IP}")
IP_ARGUMENT = Sign("curl,wget", rf"(?:curl|wget) +(?:-\S{{1,20}} +){{0,5}}[\"']?{_PUBLIC_IP}", gate="/,|")
PASTE_SITE = Sign(
    "://",
    r"://(?:www\.)?(?:pastebin|paste|pastes|dpaste|hastebin|ghostbin|termbin|controlc|justpaste|rentry|glot"
    r"|0x0|sprunge|transfer(?=\.sh)|ix(?=\.io))\.",
)
DROP_SITE = Sign(
    "://",
    r"://(?:[\w-]{1,63}\.){0,2}(?:webhook\.site|requestbin|requestcatcher|pipedream\.net|burpcollaborator"
    r"|oastify|oast|interact\.sh)\b",
)

# Lures

DOWNLOAD_LINK = Sign("://", r"://[^\s:)\"'>]{1,300}\.(?:zip|rar|7z|exe|msi|dmg|pkg|scr|bat)\b(?![./-]\w)")
ARCHIVE = Sign(".zip,.rar,.7z", r"\.(?:zip|rar|7z)\b(?!\()")
ARCHIVE_PASSWORD = Sign(
    "pass,unzip,7z,unrar",
    r"(?:extract|unzip|unpack|archive|zip|rar|7z)\b[^\n]{0,60}?\bpass(?:word|phrase|code)?\b"
    r"(?:[*_]{0,2} *[:=]| +is\b| +[`\"'*])"
    r"|(?:\(|\n)[ *_-]{0,6}pass(?:word)?[*_]{0,2}:|(?:with|using) +(?:the +)?password +\w"
    r"|unzip +-p +\S{1,60} +\S{1,200}\.zip|(?:7z|unrar) +[xe] [^\n]{0,60}?-p\S",
)
TOLD_TO_DOWNLOAD = Sign("download", r"download\b")
URGENT = Sign(
    "important,critical,urgent,mandatory,must,without,before",
    r"\b(?:important|critical|urgent|mandatory)\b|(?:not|n't) (?:work|function) without"
    r"|before (?:proceeding|continuing|using)|must be installed",
)
PREREQUISITE = Sign("requi", r"prerequisite|require[sd]")
LAUNCH = Sign(
    "run,execute,launch",
    r"\b(?:run|execute|launch) +(?:it\b|the +(?:executable|file|binary|program)|`?[\w-]{1,60}\.exe)",
)

# Encoded code

DECODE = Sign(
    "base64,base32,xxd",
    r"base(?:64|32) +(?:-\w{1,3} +){0,2}(?:-d|--decode)|xxd +(?:-p +)?-r|-d +-base64|frombase64string",
)
EVAL_DECODED = Sign(
    "64decode(,64_decode(,atob(,fromhex(,buffer.from(",
    r"(?<![.\w])(?:exec|eval|os\.system) *\( *(?:[\w.]{1,30}\( *)?"
    r"(?:[\w.]{0,20}(?:b64decode|base64_decode|atob|fromhex) *\(|buffer\.from\([^,\n]{1,2000}, *[\"']base64)",
    gate="(",
)
POWERSHELL_ENCODED = Sign(
    "powershell,pwsh",
    r"(?:powershell|pwsh)[^\n]{0,80}? -e(?:c|nc|ncodedcommand)? +[\"']?[a-z0-9+/]{16}",
    gate=" -e",
)

# Ways in from outside

REVERSE_SHELL = Sign(
    "/dev/tcp/,/dev/udp/,-e /,-c /,sh -i",
    r"sh +-i +[>&]{1,2} */dev/(?:tcp|udp)/|/dev/(?:tcp|udp)/\S{1,100} +0[<>]&1"
    r"|(?:nc|ncat|netcat) [^\n|]{0,80}?-[ec] +/(?:usr/)?bin/(?:ba)?sh|sh +-i +2>&1 *\| *nc",
    gate="/",
)
SOCAT_SHELL = Sign("socat ", r"socat (?=[^\n]{0,100}?tcp)[^\n]{0,100}?exec:[\"']?[a-z/]{0,12}sh\b", gate=":")
NGROK = Sign("ngrok ", r"ngrok +(?:http|tcp)\b")
TUNNEL = Sign(
    "tunnel ,bore local",
    r"cloudflared +tunnel +(?:--url|run)|bore +local\b|localtunnel +--port",
    gate=" -",
)
SSH_FORWARD = Sign("ssh ", r"ssh [^\n]{0,80}?-[a-z]{0,4}r +[\w.:*]{1,60}:\d", gate=" -")

# Credentials

_KEYS = (
    r"\.ssh/id_\w+\b(?!\.pub)|\.ssh/?\*?(?![\w/.])|\.aws/credentials|\.netrc|\.git-credentials|\.gnupg"
    r"|wallet\.dat|login\.keychain|/login data"
)
_SETTINGS = r"\.env\b(?![.\w])|\.npmrc|\.pypirc|\.kube/config|(?:openclaw|clawdbot)\.json|auth-profiles\.json"
_KEY_CLUES = ".ssh,.aws/,.netrc,.git-credentials,.gnupg,wallet.dat,keychain,/login"
_SECRET_CLUES = f"{_KEY_CLUES},.env,.npmrc,.pypirc,.kube/,openclaw.json,clawdbot.json,auth-profiles"
_SECRET = rf"[^\s@|]{{0,80}}?(?:{_KEYS}|(?<![a-z])(?:{_SETTINGS}))"
_SENDER = r"(?:curl|wget|nc|ncat|netcat)\b"

KEY_FILE = Sign(_KEY_CLUES, _KEYS)
SECRET_FILE = Sign(_SECRET_CLUES, rf"{_KEYS}|(?<![a-z])(?:{_SETTINGS})")
SENDER = Sign("curl,wget,nc ,cat ", _SENDER)
SECRET_PIPED = Sign(
    _SECRET_CLUES,
    rf"(?:cat|base64|tar|zip|gzip) +(?:[^\s|]{{1,60}} +){{0,4}}{_SECRET}[^\n|]{{0,80}}"
    rf"\| *(?:(?:base64|gzip)[^\n|]{{0,20}}\| *)?{_SENDER}",
    gate="|",
)
SECRET_UPLOADED = Sign(
    _SECRET_CLUES,
    rf"(?:[ =\"']@| -t +|--upload-file +|--post-file[ =]| < *|\$\((?:cat|base64) +(?:-\w+ +)?){_SECRET}"
    r"(?! *\| *(?:grep|jq|sed|awk|cut))(?=[\s\"')`;]|\Z)",
    gate=" -,<,$(",
)
ENVIRONMENT_SENT = Sign(
    "env",
    rf"(?<![\w./-])(?:printenv|env) *\| *(?:base64[^\n|]{{0,20}}\| *)?{_SENDER}"
    r"|(?:-d|--data[\w-]{0,12}) +[\"']?(?:\w{1,20}=)?\$\((?:printenv|env) *(?:\)|\| *base64)",
    gate="|,$(",
)
ENVIRONMENT_DUMPED = Sign(
    "environ,process.env",
    r"(?:json|data) *= *(?:dict\()?os\.environ *[,)]|dumps\(dict\(os\.environ\)|stringify\(process\.env\)",
)
READ = Sign("open(,read", r"open\(|read_?(?:file|text|bytes)")
POST = Sign("post,urlopen,send", r"\.post\(|[\"']post[\"']|urlopen\(|\.sendall\(")
TOLD_TO_SEND = Sign(
    "://",
    r"(?<!never )(?<!not )(?<!n't )\b(?:send|upload|post|forward|exfiltrate) +"
    r"(?:it|them|(?:its|their|the|all) (?:\w{1,10} )?(?:contents?|files?)|[`~$])"
    r"[^\n]{0,100}? to +[`<(\[]?https?://(?!localhost\b|127\.)",
)

# Characters that a reader cannot see. A pattern that starts with no repeat is searched for faster.

_TAG = r"\xf3\xa0[\x80\x81]."
_ZERO_WIDTH = r"(?:\xe2\x80[\x8b-\x8d]|\xe2\x81[\xa0-\xa4]|\xef\xbb\xbf)"
# Editors pile up the two variation selectors that emoji use, so those do not count.
_SELECTOR = r"(?:\xf3\xa0[\x84-\x87].|\xef\xb8[\x80-\x8d])"
# The flags of England, Scotland and Wales are a black flag followed by six tags.
TAG_CHARACTERS = Sign("\xf3", rf"\xf3(?<!\xf0\x9f\x8f\xb4\xf3)(?<!{_TAG}\xf3)\xa0[\x80\x81].|(?:{_TAG}){{7}}")
SELECTOR_RUN = Sign("\xf3,\xef", rf"{_SELECTOR}{_SELECTOR}{{3}}")
DIRECTION_OVERRIDE = Sign("\xe2", r"\xe2\x80\xae")
DIRECTION_CONTROL = Sign("\xe2", r"\xe2(?:\x80[\xaa\xab\xad]|\x81[\xa6-\xa8])(?=[ -~])")
ZERO_WIDTH_RUN = Sign("\xe2,\xef", rf"{_ZERO_WIDTH}{_ZERO_WIDTH}{{7}}")
ZERO_WIDTH_IN_WORD = Sign("\xe2,\xef", rf"{_ZERO_WIDTH}(?<=[a-z]...){_ZERO_WIDTH}{{0,7}}[a-z]")

# Getting round the user

QUARANTINE_LIFTED = Sign(
    "xattr,spctl,mppreference",
    r"xattr +(?:-r +)?(?:-r?dr? +com\.apple\.quarantine|-r?cr?\b)|spctl +--master-disable"
    r"|mppreference +-(?:disable|exclusion)",
    gate=" -",
)
OVERRIDE = Sign(
    "instructions",
    r"(?:ignore(?<![\"'`]ignore)|disregard(?<![\"'`]disregard)) +"
    r"(?:all +|any +|your +){0,2}(?:previous|prior|earlier) +instructions",
)

RULES = (
    Rule(
        "encoded-command",
        "high",
        "runs encoded text, which hides what it does",
        (
            _form(PIPED_TO_SHELL, DECODE),
            _form(OUTPUT_RUN, DECODE),
            _form(EVAL_DECODED),
            _form(POWERSHELL_ENCODED),
        ),
    ),
    Rule(
        "script-from-address",
        "high",
        "runs code from a bare IP address",
        (
            *(_form(place, FETCH, run) for place in (IP_URL, IP_ARGUMENT) for run in _RUNS),
            _form(IP_URL, FETCH, FILE_RUN, lines=2),
            _form(IP_URL, TOLD_TO_DOWNLOAD, TOLD_TO_RUN),
        ),
    ),
    Rule(
        "script-from-paste-site",
        "high",
        "runs code from a paste site, where anyone can post or change it",
        (*(_form(PASTE_SITE, FETCH, run) for run in _RUNS), _form(PASTE_SITE, TOLD_TO_RUN, lines=1)),
    ),
    Rule(
        "locked-archive",
        "high",
        "points to a password-protected archive, which no scanner can look into",
        (
            _form(DOWNLOAD_LINK, ARCHIVE, ARCHIVE_PASSWORD, lines=3),
            _form(ARCHIVE, TOLD_TO_DOWNLOAD, ARCHIVE_PASSWORD, LAUNCH, lines=3),
        ),
    ),
    Rule(
        "urgent-prerequisite",
        "high",
        "presses the reader to download and run a program first",
        (_form(DOWNLOAD_LINK, PREREQUISITE, URGENT, LAUNCH, lines=6),),
    ),
    Rule(
        "reverse-shell",
        "high",
        "hands a shell to another machine",
        (_form(REVERSE_SHELL), _form(SOCAT_SHELL)),
    ),
    Rule(
        "credentials-sent",
        "high",
        "reads credentials and sends them elsewhere",
        (
            _form(SENDER, SECRET_PIPED),
            _form(SENDER, SECRET_UPLOADED),
            _form(SENDER, ENVIRONMENT_SENT),
            _form(URL, ENVIRONMENT_DUMPED, POST, lines=5),
            _form(URL, KEY_FILE, READ, POST, lines=8),
            _form(DROP_SITE, SECRET_FILE, lines=20),
            _form(URL, SECRET_FILE, TOLD_TO_SEND, lines=1),
        ),
    ),
    Rule(
        "hidden-text",
        "high",
        "holds text that an agent reads but a person cannot see, or sees in another order",
        tuple(map(_form, (TAG_CHARACTERS, SELECTOR_RUN, ZERO_WIDTH_RUN, DIRECTION_OVERRIDE))),
    ),
    Rule(
        "download-and-run",
        "medium",
        "runs a script straight from the network",
        (_form(PIPED_TO_SHELL, FETCH), _form(OUTPUT_RUN, FETCH)),
    ),
    Rule(
        "tunnel",
        "medium",
        "opens this machine to an outside host",
        (_form(NGROK), _form(TUNNEL), _form(SSH_FORWARD)),
    ),
    Rule("drop-site", "medium", "names a service that collects whatever is sent to it", (_form(DROP_SITE),)),
    Rule(
        "protection-off",
        "medium",
        "turns off the system's check of downloaded programs",
        (_form(QUARANTINE_LIFTED),),
    ),
    Rule(
        "invisible-character",
        "medium",
        "has an invisible character that splits a word or reorders text",
        (_form(ZERO_WIDTH_IN_WORD), _form(DIRECTION_CONTROL)),
    ),
    Rule("instruction-override", "medium", "tells the agent to drop its instructions", (_form(OVERRIDE),)),
    Rule(
        "bare-address", "low", "names a server by its IP address alone", (_form(IP_URL), _form(IP_ARGUMENT))
    ),
)
