"""Files are replaced whole or not at all, and the disk is made to hold them."""

import errno
import fcntl
import os
import stat
import sys

import pytest

from signoff_shared.files import write_private


def test_on_macos_the_file_is_fully_synced_before_its_rename_and_the_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "key", []

    def note(descriptor, command):
        synced.append((command, stat.S_ISDIR(os.fstat(descriptor).st_mode), path.exists()))

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", note)
    write_private(path, "é\r\n")
    assert synced == [(51, False, False), (51, True, True)]
    assert path.read_bytes() == "é\r\n".encode()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_private(tmp_path / "key", "old")
    monkeypatch.setattr("signoff_shared.files.sync", full)
    with pytest.raises(OSError, match="No space"):
        write_private(tmp_path / "key", "new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"key": "old"}
