"""How formats begin."""

import re

from incdbscan import InputError

HEAD_BYTES = 1 << 16
PARQUET, NUMPY, ZIP = b"PAR1", b"\x93NUMPY", b"PK\x03\x04"
OLD_WORKBOOK, SHAPEFILE, SQLITE = b"\xd0\xcf\x11\xe0", b"\0\0\x27\x0a", b"SQLite f"
BINARY = (PARQUET, NUMPY, OLD_WORKBOOK, SHAPEFILE, SQLITE)
XML_PROLOGUE = rb"(\xef\xbb\xbf)?\s*(<\?[^>]*>\s*|<!--.*?-->\s*)*+"
GPX = re.compile(XML_PROLOGUE + rb"<gpx[\s>]", re.DOTALL)
OTHER_FORMATS = {
    "an ARFF file": rb"(?i)(\xef\xbb\xbf)?(\s|%[^\n\r]*)*+@relation\s",
    "R data": rb"RD[XAB][23]\n|X\n\0\0\0[\2\3]",
    "an Arrow file": rb"ARROW1",
    "an Avro file": rb"Obj\x01",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\1\2\5]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an SPSS file": rb"\$FL[23]",
    "a Stata file": rb"<stata_dta>",
    "a PDF file": rb"%PDF-",
    "a tar archive": rb"(?s).{257}ustar[\0 ]",
    "an HTML page": rb"(?is)" + XML_PROLOGUE + rb"<(!doctype html|html)",
    # A header such as <DATE>,<TIME> is no XML.
    "XML other than GPX": rb"(\xef\xbb\xbf)?\s*<([?!]|[\w:]+(\s+[\w:]+=|>\s*<))",
}


def refuse_other_formats(head: bytes, name: str) -> None:
    """Read as CSV, they would give columns that are not there."""
    for kind, signature in OTHER_FORMATS.items():
        if re.match(signature, head) and not GPX.match(head):
            raise InputError(f"{name} is {kind}, which is not read; save it as CSV, JSON Lines or Parquet")
