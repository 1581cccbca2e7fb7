"""Random streams as pure functions of a seed and a name.

Nothing carries generator state from one step to the next. So a resumed run draws what an unbroken one
would, and switching a part on or off leaves the draws of the others as they were.
"""

import hashlib
import json
from collections.abc import Mapping


def derive_seed(*names: object) -> int:
    """A 63-bit number that depends on every name and on nothing else."""
    digest = hashlib.blake2b("\0".join(map(str, names)).encode(errors="surrogateescape"), digest_size=8)
    return int.from_bytes(digest.digest(), "little") >> 1


def short_digest(content: object) -> str:
    """Sixteen hexadecimal digits that name anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def changed_names(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [name for name in {**before, **after} if before.get(name) != after.get(name)]
