"""Secrets with no telltale prefix. The names around a value and its randomness have to give it away."""

import re
from collections.abc import Iterator

Hit = tuple[int, str, bytes]
"""Where in the text, what it is, and the value."""
Words = dict[int, bytes]
"""By their place in the text."""

_PLACEHOLDER = re.compile(
    r"(?i)(?-i:[Yy]our|YOUR|xxxx|XXXX)|placeholder|change.?me|replace.?(me|with|this)|redacted"
    r"|goes.?here|[-_ ]here$|\*\*\*|\.\.\.|…|\$\{|\$\(|\{\{|^[<\[{%].*[>\]}%]$|(?-i:^\$[A-Z_]+$)"
    r"|^(my|the|a|test)?[-_ ]?(api|access|app)?[-_ ]?(key|token|secret|pass(word)?)\d{0,4}$|^env:"
    r"|^(true|false|null|none|todo|string|required|optional|include|not.?needed|\w+-local|lm.?studio)$"
)
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|pat)|secret|token|credentials?|authorization|cookie"
    r"|mnemonic|(?:api|access|private|secret|auth|app|license|encryption|signing|master)[-_]?key)"
)
_SETTING = (
    rf"""(?i)(?:{_SECRET_NAME}|(?<!public)(?<!public[-_])(?P<any_key>key))["']?[ \t]*[:=][ \t]*"""
    r"""(?:"(?:bearer )?([^"\n]{1,4096})"|'(?:bearer )?([^'\n]{1,4096})'|(?:bearer )?([^\s"',]+))"""
)
_NETRC = r"\bpassword\s+(\S+)"
_LONE_VALUE = r"\A\W*+([\w.+/=-]{16,})\s*\Z"
_APP_PASSWORD = r"([a-z]{4} ){3}[a-z]{4}"
_URL_PASSWORD = r"://[^\s:/@\"']{0,100}:([^\s/@\"']{6,200})@(?!localhost|127\.|[\w.-]*example)[\w-]+(\.)?"
_WORD_MASK = bytes(ord("x" if re.match(rb"[\w+/.-]", bytes([byte])) else " ") for byte in range(256))
# Prose and code call many a public thing a key or a token, so there only these names count.
_NAME_BEFORE_VALUE = (
    r"(?:(?i:password|secret|(?:api|access|private|secret|app)[-_]?key|(?:access|auth|api|bot|refresh)[-_]?token)"
    r"|\btoken(?= *:?=)|TOKEN|(?<!PUBLIC)(?<!IDEMPOTENCY)(?<!GPG)(?<!CACHE)_KEY)"
    r"""["'\])]*(?: ?: \w+)?[ \t]*(?::?=|:|,|\|\||\?\?|or)[ \t]*["'`]?$|Bearer $"""
)
_QUOTED_PASSWORD = r"""(?:assword|ASSWORD)["']?[ \t]*[:=][ \t]*["']([^\s"']{20,200})["']"""
# An Ethereum or Solana address, a lone JWT header, and the values that documentation is fond of.
_PUBLIC_VALUE = (
    r"^(0x.{40}|[1-9A-HJ-NP-Za-km-z]{43,44}|eyJ\w{0,40})$|(?i:abc123|123456|abcdef|a1b2c3|550e8400|2YotnFZF)"
)

_TEMPLATE = re.compile(r"(?i)(.*[-_./])?(example|sample|template)([-_.][^/]*)?")
_BACKUP_MARKS = re.compile(r"(?i)(\.(bak|backup|old|orig|save|tmp|\d+)|~| copy| ?\(\d+\))+(?=(\.\w+)?$)")
_KEY_STORE = re.compile(r"(?i).*\.(p12|pfx|jks|keystore|kdbx)|id_(rsa|dsa|ecdsa|ed25519)")
_DATA_SUFFIX = r"\.(json5?|ya?ml|toml|ini|cfg|conf|properties)"
_STORE = r"(credentials?|creds|secrets?|passwords?|cookies|api[-_]?keys?)"
_IN_STORE = (
    rf"(.*/)?{_STORE}/[^/]*({_DATA_SUFFIX}|\.txt)|(.*/)?(([^/]*\.)?env(\.(local|prod|production|txt))?)"
)
_SETTINGS_FILE = re.compile(rf"(?i).*{_DATA_SUFFIX}")
_CREDENTIALS_FILE = re.compile(
    rf"(?i)(.*[-_./])?({_STORE}|token|tokens(?=\.txt)|auth|wallet|service[-_]?account)([-_.][^/]*)?({_DATA_SUFFIX}|\.txt)"
    rf"|(.*/)?({_STORE}|token|[^/]*\.key|_?netrc|(openclaw|clawdbot)\.json)|{_IN_STORE}"
)
# Made to hold secrets, whatever its format: here a value needs no name.
_SECRETS_FILE = re.compile(rf"(?i)(.*/)?{_STORE}(\.(?!md)\w+)?|{_IN_STORE}")


def long_words(text: bytes) -> Words:
    """Every key is one of these, and a mask finds them many times faster than a pattern would."""
    runs = re.finditer(b"x" * 20 + b"x*", text.translate(_WORD_MASK))
    return {run.start(): text[run.start() : run.end()] for run in runs}


def is_placeholder(value: str) -> bool:
    # Only the start counts: in a long key, one of the words would turn up by chance.
    return bool(_PLACEHOLDER.search(value[:80]))


def is_key_store(path: str) -> bool:
    return bool(_KEY_STORE.fullmatch(_BACKUP_MARKS.sub("", path).rpartition("/")[2]))


def find_credentials(path: str, text: bytes, words: Words) -> Iterator[Hit]:
    """The more that the file's name says, the less it takes for a value to count."""
    path = _BACKUP_MARKS.sub("", path)
    for match in _matches(_URL_PASSWORD, text) if b"@" in text else ():
        # A host with no dot is a container, whose password is often only an illustration.
        if (_looks_random if match[2] else _is_key_like)(_decoded(match[1])):
            yield match.start(), "a password in an address", match[1]
    quoted = _matches(_QUOTED_PASSWORD, text) if b"assword" in text or b"ASSWORD" in text else ()
    passwords = (match for match in quoted if _is_key_like(re.sub(r"[!#%&*@^]", "", _decoded(match[1]))))
    for match in (*_secret_settings(path, text), *passwords):
        yield match.start(), "a credential", match[match.lastindex or 0]
    is_for_secrets = _SECRETS_FILE.fullmatch(path)
    for start, word in words.items():
        is_suspect = is_for_secrets or _ends_in_secret_name(text[max(start - 40, 0) : start])
        if is_suspect and _is_key_like(_decoded(word)):
            yield start, "a credential", word


def _secret_settings(path: str, text: bytes) -> Iterator[re.Match[bytes]]:
    is_for_credentials, is_template = _CREDENTIALS_FILE.fullmatch(path), _TEMPLATE.fullmatch(path)
    for match in _matches(_SETTING, text) if is_for_credentials or _SETTINGS_FILE.fullmatch(path) else ():
        value = _decoded(match[match.lastindex or 0])
        if match["any_key"]:
            is_secret = _is_key_like(value)
        elif is_for_credentials and not is_template:
            is_secret = len(value) >= 6
        elif b"pass" not in match[0].lower() and re.fullmatch(r"([a-z]+\d?[.-])+([a-z]+|\d{1,4})", value):
            is_secret = False  # The name of something, such as `oauth2-proxy`.
        else:
            is_secret = _looks_random(value) or bool(re.fullmatch(_APP_PASSWORD, value))
        if is_secret:
            yield match
    if is_for_credentials and not is_template:
        yield from _matches(_NETRC if path.endswith("netrc") else _LONE_VALUE, text)


def _ends_in_secret_name(text: bytes) -> bool:
    is_assigned = text.rstrip(b"\"'` \t").endswith((b":", b"=", b",", b"|", b"?", b"or", b"Bearer"))
    return is_assigned and bool(re.search(_NAME_BEFORE_VALUE.encode(), text))


def secrets_in_settings(settings: object, where: str, trail: tuple[str, ...] = ()) -> dict[str, str]:
    """The secret values in a config or an environment, each with words for its place."""
    if isinstance(settings, str):
        place = f"the value of {'.'.join(trail)} in {where}"
        return dict.fromkeys(_secrets_in_value(settings, trail), place) if trail else {}
    if not isinstance(settings, dict | list):
        return {}
    items = settings.items() if isinstance(settings, dict) else enumerate(settings)
    return {
        value: place
        for key, item in items
        for value, place in secrets_in_settings(item, where, (*trail, str(key))).items()
    }


def _secrets_in_value(text: str, trail: tuple[str, ...]) -> list[str]:
    value = text.strip().removeprefix("Bearer ")
    name = next((key for key in reversed(trail) if not key.isdecimal()), "")
    found = [password[1] for password in re.finditer(_URL_PASSWORD, value) if password[2]]
    if "=" in value or {"args", "headers", "credentials"}.intersection(trail):
        # A key in a URL's query, or as an argument of a command.
        found += filter(_is_key_like, re.findall(r"(?:^|=)(\w[\w+/.-]+)", value))
    is_secret = re.search(rf"(?i){_SECRET_NAME}s?$", name) and name != "PWD"
    if name.lower().endswith("_key"):
        is_secret = is_secret or _looks_random(value)
    if "env" in trail or name.lower().endswith("key"):
        is_secret = is_secret or (re.fullmatch(r"[\w+=-]{24,}", value) and _looks_random(value))
    is_path = re.fullmatch(r"[~.]?/.*\.\w+|[~.]?(/[\w.-]+){2,}", value) and not _is_key_like(value[1:])
    # POSTGRES_PASSWORD=postgres must not make a secret of the word.
    if is_secret and not is_path and value.lower() not in name.lower():
        found.append(value)
    return [each for each in found if len(each) >= 8 and not is_placeholder(each)]


def _looks_random(value: str) -> bool:
    """Unlike a word, a sentence, a path, an address or a version."""
    is_mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return (
        bool(is_mixed)
        and len(value) >= 8
        and not re.search(r"\s|://|^[~^./>]|^v?\d+\.\d+\.|^0x.{40}$", value)
    )


def _is_key_like(value: str) -> bool:
    """Long, and made by a machine: its runs of letters and digits are too short to be words."""
    if not 20 <= len(value) <= 4096 or not _looks_random(value) or not re.search(r"[0-9A-Za-z]{12}", value):
        return False
    runs = re.findall(r"[0-9]+|[A-Z]?[a-z]+|[A-Z]+", value)
    is_choppy = sum(map(len, runs)) < 3.4 * len(runs) or re.search(r"\d([A-Za-z]+\d+){2}", value)
    return bool(is_choppy) and not re.search(_PUBLIC_VALUE, value[:80])


def _matches(pattern: str, text: bytes) -> Iterator[re.Match[bytes]]:
    return re.finditer(pattern.encode(), text)


def _decoded(value: bytes) -> str:
    return value.decode(errors="replace")
