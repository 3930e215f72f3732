"""Our zips, read back by `zipfile`."""

import os
import zipfile
import zlib

from halbuild.model.action import digest_of
from halbuild.package.zip_writer import Contents, ZipWriter, by_digest


def test_more_members_than_plain_zip_can_count(tmp_path):
    with open(tmp_path / "many.zip", "wb") as file:
        writer = ZipWriter(file)
        for n in range(66_000):
            writer.add(f"é{n}", Contents.of(b"%d" % n))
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
        writer.add("large", Contents(hole(), 5 << 30, crc=0))
        writer.add("after", Contents([b"ab", b"c"], 3, zlib.crc32(b"abc")), alignment=4096)
        assert (file.tell() - 3) % 4096 == 0
        writer.finish()
    with zipfile.ZipFile(tmp_path / "large.zip") as archive:
        assert archive.getinfo("large").file_size == 5 << 30
        assert archive.read("after") == b"abc"


def test_members_are_found_again_by_their_digests(tmp_path):
    texts = {"a": b"PK\3\4 inside", "empty": b"", "é": b"last"}
    with open(tmp_path / "a.zip", "wb") as file:
        writer = ZipWriter(file)
        writer.add("plain", Contents.of(b"no digest"), alignment=64)
        for name, text in texts.items():
            writer.add(name, Contents.of(text), digest=digest_of(text))
        writer.finish()
    with open(tmp_path / "a.zip", "rb") as file:
        assert by_digest(file) == {digest_of(text): Contents.of(text) for text in texts.values()}
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert {name: archive.read(name) for name in texts} == texts
