"""Reads a body in the charset that it declares, else in UTF-8. Nothing is guessed."""

import codecs
import re

import webencodings

from daemon.model.errors import Invalid

_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE)
# Python's codec for the labels that mail programs write and the Encoding Standard lacks, and for
# those that webencodings gives a narrower codec than the standard does.
_CODECS = {
    label: codec
    for codec, labels in {
        "utf-8": "ascii us-ascii ansi_x3.4-1968",  # Cron says so whatever its job printed.
        "cp1252": "latin-1",
        "cp437": "cp437 ibm437",
        "cp850": "cp850 ibm850",
        "cp852": "cp852 ibm852",
        "cp932": "cp932",
        "cp949": "cp949",
        "cp950": "cp950 big5",
        "gb18030": "cp936 gb2312 gbk x-gbk",
        "euc_jis_2004": "euc-jp",
        "iso2022_jp_ext": "iso-2022-jp",
        "iso2022_kr": "iso-2022-kr",
        "utf-7": "utf-7 unicode-1-1-utf-7",
    }.items()
    for label in labels.split()
}


def charset_of(content_type: str) -> str | None:
    return found[1].lower() if (found := _CHARSET.search(content_type)) else None


def encoding_of(charset: str | None) -> webencodings.Encoding | None:
    """Return what the label means in a browser or a mail program, if anything."""
    if codec := _CODECS.get(charset := (charset or "").lower()):
        return webencodings.Encoding(codec, codecs.lookup(codec))
    encoding = webencodings.lookup(charset)
    # The "replacement" encoding would turn the whole text into one U+FFFD.
    return None if encoding is None or encoding.name == "replacement" else encoding


def decode(content: bytes, charset: str | None, errors: str) -> str:
    """Decode it. No label, or an unknown one, means UTF-8."""
    encoding = encoding_of(charset)
    if encoding is None or encoding.name == "utf-8":
        return content.decode("utf-8-sig", errors)  # webencodings would guess UTF-16 by its mark.
    text = webencodings.decode(content, encoding, errors)[0]
    return text.encode(errors="replace").decode()  # UTF-7 can spell half a surrogate pair.


def decode_body(content: bytes, charset: str | None, field: str | None = None) -> str:
    """Return the text, or raise `Invalid` rather than lose a character."""
    try:
        return decode(content, charset, "strict")
    except UnicodeDecodeError as error:
        advice = 'name its charset in Content-Type, such as "; charset=windows-1252"'
        if charset and not encoding_of(charset):
            advice = f"another charset than {charset}, which is unknown"
        expected = "UTF-8" if error.encoding.startswith("utf-8") else charset
        cause = f"is not {expected} (byte {error.start}); send UTF-8, or {advice}"
        raise Invalid(cause if field else f"the body {cause}", field) from None


def as_utf8(content: bytes, charset: str | None, field: str | None = None) -> bytes:
    """Return it transcoded, if it declares another charset. UTF-8 itself is not checked here."""
    return content if charset in (None, "utf-8") else decode_body(content, charset, field).encode()
