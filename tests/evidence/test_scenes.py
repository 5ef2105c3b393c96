import shutil
import sqlite3
from contextlib import closing

import pytest

from endorsi.errors import Refusal
from endorsi.evidence.bundle import export_bundle, import_bundle
from endorsi.evidence.files import new_folder
from endorsi.evidence.scenes import record_scene
from endorsi.evidence.verify import verify
from endorsi.evidence.workspace import Workspace
from tests.builders import carry


def add_scene(workspace, content):
    with new_folder(workspace.scenes / "phantom") as draft:
        (draft / "anatomy.npz").write_text(content)
        record_scene(workspace, "phantom", draft)
    return workspace.scenes / "phantom/anatomy.npz"


@pytest.fixture
def other(tmp_path):
    return Workspace.create(tmp_path / "other")


def test_a_scene_travels_once_and_a_good_copy_repairs_it(workspace, other, tmp_path):
    add_scene(other, "lumen")
    export_bundle(other, bundle := tmp_path / "first.zip")
    assert [import_bundle(workspace, bundle).scenes for _ in range(2)] == [1, 0]
    assert export_bundle(other, tmp_path / "second.zip", since=bundle).scenes == 0
    (file := workspace.scenes / "phantom/anatomy.npz").write_text("damage")
    assert verify(workspace).problems[0].startswith("scene phantom was changed")
    with pytest.raises(Refusal, match="nothing was exported, because scene phantom"):
        export_bundle(workspace, tmp_path / "third.zip")
    import_bundle(workspace, bundle)
    assert (file.read_text(), verify(workspace).ok) == ("lumen", True)


def test_a_scene_may_be_deleted_and_added_again_and_is_never_replaced_by_anothers(workspace, other):
    shutil.rmtree(add_scene(workspace, "wrong unit").parent)
    assert (verify(workspace).ok, "folder is not here" in verify(workspace).notices[0]) == (True, True)
    file = add_scene(workspace, "ours")
    add_scene(other, "theirs")
    assert "scene phantom was not imported" in carry(other, workspace).warnings[0]
    assert (file.read_text(), verify(workspace).ok, verify(workspace).notices) == ("ours", True, [])


def test_verify_reports_a_garbled_scene_row(workspace):
    add_scene(workspace, "lumen")
    with closing(sqlite3.connect(workspace.ledger.path)) as database:
        database.executescript("DROP TRIGGER no_update; UPDATE events SET data = '{'")
    assert "was edited" in verify(workspace).problems[0]
