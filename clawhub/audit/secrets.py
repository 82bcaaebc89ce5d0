"""Finding secrets in files that are about to become public. A finding never holds the value."""

import hashlib
import io
import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from clawhub.audit.credentials import Hit, find_credentials, is_key_store, is_placeholder, long_words
from clawhub.errors import IntegrityError
from clawhub.skill.files import MAX_SKILL_BYTES, MAX_SKILL_FILES, Files

KnownSecrets = Mapping[str, str]
"""The user's own secret values, each with words for where it is kept."""

# What it is, the prefixes that it starts with, and a pattern for the rest.
_TOKENS = (
    ("an Anthropic key", "sk-ant-", r"[\w-]{24,}"),
    ("an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{24,}"),
    ("an OpenRouter key", "sk-or-v1-", r"[0-9A-Za-z]{32,}"),
    ("an API key", "sk-", r"[0-9A-Za-z]{32,}"),
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"[0-9A-Za-z]{30,}"),
    ("a GitHub token", "github_pat_", r"\w{40,}"),
    ("a GitLab token", "glpat-", r"[\w-]{20,}"),
    ("an AWS access key", "AKIA ASIA", r"[0-9A-Z]{16}\b"),
    ("an Alibaba Cloud key", "LTAI", r"[0-9A-Za-z]{20}\b"),
    ("a Google API key", "AIza", r"[\w-]{35}"),
    ("a Google OAuth secret", "GOCSPX-", r"[\w-]{24,}"),
    ("a Google OAuth token", "ya29. 1//0", r"[\w-]{40,}"),
    ("a Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-", r"\d[\w-]{20,}"),
    ("a Slack webhook", "hooks.slack.com/services/", r"T\w{6,}/B\w{6,}/\w{20,}"),
    ("a Discord webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", r"\d{15,}/[\w-]{50,}"),
    ("a Stripe key", "sk_live_ rk_live_ whsec_", r"[0-9A-Za-z]{20,}"),
    ("a Hugging Face token", "hf_", r"[0-9A-Za-z]{34,}"),
    ("a Groq key", "gsk_", r"[0-9A-Za-z]{40,}"),
    ("an xAI key", "xai-", r"[0-9A-Za-z]{40,}"),
    ("a Perplexity key", "pplx-", r"[0-9A-Za-z]{40,}"),
    ("a Replicate token", "r8_", r"[0-9A-Za-z]{37,}"),
    ("a Tavily key", "tvly- tvly-dev- tvly-prod-", r"[0-9A-Za-z]{28,}"),
    ("an ElevenLabs key", "sk_", r"[0-9a-f]{48}\b"),
    ("a Notion token", "ntn_ secret_", r"[0-9A-Za-z]{43,}"),
    ("a Linear key", "lin_api_", r"[0-9A-Za-z]{36,}"),
    ("a SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{40,}"),
    ("a Shopify token", "shpat_ shpss_ shpca_", r"[0-9a-f]{32}"),
    ("a DigitalOcean token", "dop_v1_ doo_v1_", r"[0-9a-f]{64}"),
    ("a Tailscale key", "tskey-", r"[a-z]+-\w+-\w{20,}"),
    ("an npm token", "npm_", r"[0-9A-Za-z]{36,}"),
    ("a PyPI token", "pypi-AgE", r"[\w-]{40,}"),
    ("a ClawHub token", "clh_", r"[\w-]{24,}"),
    ("an age private key", "AGE-SECRET-KEY-1", r"[0-9A-Z]{50,}"),
)
# Those with no prefix: what it is, text that it must hold, and a pattern whose first group is the value.
_SHAPES = (
    ("a Telegram bot token", ":AA", r"(?<=\d{8}):(AA[\w-]{32,})"),
    ("an AWS secret key", "secret_access_key", r"secret_access_key\W{1,6}([0-9A-Za-z/+]{40})"),
    ("an AWS secret key", "SECRET_ACCESS_KEY", r"SECRET_ACCESS_KEY\W{1,6}([0-9A-Za-z/+]{40})"),
    ("a private key", "Private-Lines:", r"Private-Lines: \d+\s+([0-9A-Za-z/+]{20,})"),
    (
        # The body may follow armour headers, and stand in a string literal, a comment or a quotation.
        "a private key",
        "PRIVATE KEY",
        r"PRIVATE KEY(?: BLOCK)? ?-{4,5}(?:\\+[nr]|[A-Z][\w-]{1,20}: [^\n\\]{0,200}|[\s\"'`+,#>*/\\]){0,200}+"
        r"([0-9A-Za-z/+=]{20,}|[0-9A-Za-z/+=]{3,}(?=\s+-----END))",
    ),
)

# Harmless in a skill. In the user's own config, even such a value is taken to be in use.
_ILLUSTRATION = re.compile(r"(?i:example|dummy|sample|insert)|0{12}|^[A-Z]+(_[A-Z]+)+$")


class Secret(Struct, frozen=True):
    path: str
    line: int
    kind: str
    id: str
    """Stands for this value in this file, on whatever line. A waiver names it."""


def find_secrets(files: Files, known: KnownSecrets) -> list[Secret]:
    """Search text, binary and UTF-16 files, and the members of zips. A value is reported once per file."""
    found = []
    for path, content in _with_zip_members(files):
        seen: list[bytes] = []
        # Without its NUL bytes, ASCII in UTF-16 or UTF-32 of either byte order is plain ASCII.
        for text in (content, content.replace(b"\0", b"")) if b"\0" in content else (content,):
            for position, kind, value in _hits(path, text, known):
                if not any(value in other or other in value for other in seen):
                    seen.append(value)
                    found.append(Secret(path, text.count(b"\n", 0, position) + 1, kind, _id(path, value)))
        if not seen and is_key_store(path) and len(content) > 100:
            found.append(Secret(path, 1, "a file of private keys", _id(path, content)))
    return sorted(found, key=lambda secret: (secret.path, secret.line))


def _with_zip_members(files: Files) -> Iterator[tuple[str, bytes]]:
    for path, content in files.items():
        members = _unzip(content) if content.startswith(b"PK\3\4") else {}
        yield from ((f"{path}/{name}", member) for name, member in members.items())
        yield path, content


def _unzip(content: bytes) -> Files:
    from clawhub.archive import read_zip

    try:
        return read_zip(io.BytesIO(content), max_files=MAX_SKILL_FILES, max_bytes=MAX_SKILL_BYTES)
    except IntegrityError:
        return {}


def _hits(path: str, text: bytes, known: KnownSecrets) -> Iterator[Hit]:
    for value, place in known.items():
        for spelling in _spellings(value):
            if (position := text.find(spelling)) >= 0:
                yield position, place, spelling
                break
    words = long_words(text)
    for hit in (*_tokens(text, b" ".join(words.values())), *find_credentials(path, text, words)):
        value = hit[2][:80].decode(errors="replace")
        if not (is_placeholder(value) or _ILLUSTRATION.search(value)):
            yield hit


def _spellings(value: str) -> set[bytes]:
    """As it is, as JSON escapes it, and beyond ASCII as UTF-16 too."""
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    encodings = ("utf-8",) if value.isascii() else ("utf-8", "utf-16-le", "utf-16-be")
    return {each.encode(encoding, "replace") for each in (value, escaped) for encoding in encodings}


def _tokens(text: bytes, words: bytes) -> Iterator[Hit]:
    """Looking for the fixed text first spares compiling nearly all of the patterns."""
    for kind, prefixes, rest in _TOKENS:
        for prefix in prefixes.split():
            if prefix.encode() in words:
                for match in re.finditer((re.escape(prefix) + rest).encode(), text):
                    if _starts_a_word(text, match.start()):
                        yield match.start(), kind, match[0]
    for kind, clue, pattern in _SHAPES:
        if clue.encode() in text:
            yield from ((match.start(), kind, match[1]) for match in re.finditer(pattern.encode(), text))


def _starts_a_word(text: bytes, position: int) -> bool:
    """`risk-...` holds no key, but `\\nsk-...` in a string and `%3Dsk-...` in a URL do."""
    before = text[max(position - 3, 0) : position]
    return not before[-1:].isalnum() or before[-2:-1] == b"\\" or before[:1] == b"%"


def _id(path: str, value: bytes) -> str:
    """Short, and slow to compute, since it ends up in CI logs and the value may be a guessable password."""
    return hashlib.pbkdf2_hmac("sha256", value, path.encode(errors="replace"), 10_000).hex()[:8]
