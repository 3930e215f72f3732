"""Our zips, read back by `zipfile`."""

import os
import zipfile
import zlib

from halbuild.package.zip_writer import ZipWriter


def test_more_members_than_plain_zip_can_count(tmp_path):
    with open(tmp_path / "many.zip", "wb") as file:
        writer = ZipWriter(file)
        for n in range(66_000):
            writer.add(f"é{n}", b"%d" % n)
        writer.finish()
    with zipfile.ZipFile(tmp_path / "many.zip") as archive:
        assert len(archive.namelist()) == 66_000
        assert archive.read("é65999") == b"65999"


def test_members_beyond_4_gb_and_aligned(tmp_path):
    def hole():  # takes no room on the disk
        file.seek(5 << 30, os.SEEK_CUR)
        yield b""

    with open(tmp_path / "large.zip", "wb") as file:
        writer = ZipWriter(file)
        writer.add_chunks("large", hole(), 5 << 30, crc=0)
        writer.add_chunks("after", [b"ab", b"c"], 3, zlib.crc32(b"abc"), alignment=4096)
        assert (file.tell() - 3) % 4096 == 0
        writer.finish()
    with zipfile.ZipFile(tmp_path / "large.zip") as archive:
        assert archive.getinfo("large").file_size == 5 << 30
        assert archive.read("after") == b"abc"
