"""Small operations on text that came from users, commands and agents."""


def shorten(text: str, most: int) -> str:
    """Keep the start and the end, which is where output says what it is and how it went."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def storable(text: str) -> str:
    """PostgreSQL stores no NUL, and no database stores half a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def digest(*parts: object) -> str:
    from hashlib import blake2b

    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=16).hexdigest()
