"""ZIP and PNG for the command of a pip install. cli/codecs/codecs.h says what it asks of them."""

import errno
import io
import shutil
import zipfile


def write_zip(archive: int, members: dict[str, bytes | int]) -> int:
    """Files are given as descriptors. Returns an errno value, or 0."""
    try:
        with open(archive, "wb", closefd=False) as file, zipfile.ZipFile(file, "w") as packed:
            for name, content in members.items():
                with (
                    _open(content) as source,
                    packed.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member,
                ):
                    source.seek(0)
                    shutil.copyfileobj(source, member, 1 << 20)
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def _open(content: bytes | int) -> io.BufferedIOBase:
    return io.BytesIO(content) if isinstance(content, bytes) else open(content, "rb", closefd=False)


def encode_png(rgb: bytes, width: int, height: int) -> bytes:
    from PIL import Image

    png = io.BytesIO()
    Image.frombytes("RGB", (width, height), rgb).save(png, "PNG")
    return png.getvalue()
