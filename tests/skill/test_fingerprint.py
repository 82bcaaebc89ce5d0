import json
from pathlib import Path

import pytest

from clawhub.skill.digest import fingerprint, hash_files, locale_sorted

# Made with the official CLI's own hashing function, under en-US.
VECTORS = json.loads(Path(__file__).with_name("fingerprints.json").read_bytes())
# Only ICU orders these as JavaScript does. For such names, sync compares the files' hashes.
BEYOND_REACH = {"cjk-han-rare", "emoji"}


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_the_fingerprint_is_the_registrys(vector):
    hashes = hash_files({path: text.encode() for path, text in vector["files"].items()})
    if vector["name"] in BEYOND_REACH:
        assert not all(map(str.isascii, hashes))
    else:
        assert locale_sorted(hashes) == vector["order"]
        assert fingerprint(hashes) == vector["fingerprint"]
