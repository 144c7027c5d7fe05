"""Drives digiKam and darktable without a screen."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

DIGIKAM_SETTINGS = """
[General Settings]
Version={version}
Scan At Start=true
Show Splash=false
[Album Settings]
Album Path={home}
[Database Settings]
Database Type=QSQLITE
Database Name={home}/
Database Name Face={home}/
Database Name Similarity={home}/
Database Name Thumbnails={home}/
[Metadata Settings]
Use XMP Sidecar For Reading=true
Metadata Writing Mode=1
Save Tags=true
"""
# Declines the download of face models, chooses the album, and asks for Album > Write Metadata.
DIGIKAM_WRITES = """
digikam &
while sleep 3; do
  xdotool search --onlyvisible --name "Download required" windowfocus key Escape
  xdotool mousemove 90 120 click 1
  dbus-send --session --print-reply --dest=org.kde.digikam-$! /digikam/Digikam \\
    org.kde.KMainWindow.activateAction string:album_write_metadata
done
"""
DIGIKAM_SHOWS = {
    "tags": "SELECT name FROM Tags JOIN ImageTags ON tagid = id WHERE imageid = ? AND pid NOT IN "
    "(SELECT id FROM Tags WHERE name = '_Digikam_Internal_Tags_')",
    "rating": "SELECT rating FROM ImageInformation WHERE imageid = ?",
    "texts": "SELECT comment FROM ImageComments WHERE imageid = ?",
    "rights": "SELECT value FROM ImageCopyright WHERE imageid = ?",
    "faces": "SELECT value FROM ImageTagProperties WHERE imageid = ?",
    "position": "SELECT latitudeNumber FROM ImagePositions WHERE imageid = ?",
}
DARKTABLE_SCRIPT = """
local dt = require "darktable"
local ok, problem = pcall(function()
  local out = io.open({out}, "w")
  for _, path in ipairs({{{paths}}}) do
    local image = {image}
    {edits}
    local shown = {{image.filename, image.rating, image.title, image.description, image.creator}}
    for _, tag in ipairs(dt.tags.get_tags(image)) do table.insert(shown, tag.name) end
    out:write(table.concat(shown, "\\t"), "\\n")
  end
  out:close()
end)
if not ok then print(problem) end
os.exit(ok and 0 or 1)
"""


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"no {program} on the PATH")


class DigiKam:
    """One with a home of its own, which reads sidecars and writes only to them."""

    def __init__(self, photos, home):
        need("digikam", "xvfb-run", "xdotool", "dbus-run-session")
        self._photos, self._path = photos, home / "digikam4.db"
        self._environment = {k: x for k, x in os.environ.items() if not k.startswith("XDG_")}
        self._environment |= {"HOME": str(home), "QT_QPA_PLATFORM": "xcb"}
        if os.geteuid() == 0:  # Its built-in browser does not start otherwise.
            self._environment["QTWEBENGINE_DISABLE_SANDBOX"] = "1"
        (home / ".config").mkdir(parents=True)
        version = subprocess.check_output(
            ["digikam", "-platform", "offscreen", "--version"], env=self._environment, text=True
        )
        settings = DIGIKAM_SETTINGS.format(version=version.split()[-1], home=home)
        (home / ".config/digikamrc").write_text(settings)
        self._path.touch()
        self._run("digikam", lambda: self._rows("SELECT * FROM Settings WHERE keyword = 'Locale'"))
        root = "INSERT INTO AlbumRoots (label, status, type, identifier, specificPath) "
        self._rows(root + "VALUES ('photos', 0, 1, ?, '/')", f"volumeid:?path={photos}")

    def shows(self):
        """Has it scan the pictures, and gives what its database then has of each."""

        def read():
            images = self._rows("SELECT id, name FROM Images")
            shown = {
                name: {key: {x for (x,) in self._rows(q, n)} for key, q in DIGIKAM_SHOWS.items()}
                for n, name in images
            }
            return len(shown) == len(list(self._photos.glob("*.jpg"))) and shown

        return self._run("digikam", read)

    def retags(self, name, old, new):
        """Changes a picture's tags in its database, and has it write the album's metadata."""
        image, tag = (
            "(SELECT id FROM Images WHERE name = ?)",
            "(SELECT id FROM Tags WHERE name = ?)",
        )
        self._rows("INSERT INTO Tags (pid, name) VALUES (0, ?)", new)
        self._rows(
            f"UPDATE ImageTags SET tagid = {tag} WHERE imageid = {image} AND tagid = {tag}",
            new,
            name,
            old,
        )
        sidecar = self._photos / f"{name}.xmp"
        self._run(DIGIKAM_WRITES, lambda: new in sidecar.read_text("utf-8"))

    def _rows(self, query, *values):
        with closing(sqlite3.connect(self._path)) as database, database:
            return database.execute(query, values).fetchall()

    def _run(self, script, read):
        """Until `read` gives the same thing twice."""
        screen = ["xvfb-run", "-a", "-s", "-screen 0 1400x900x24"]
        command = [*screen, "dbus-run-session", "sh", "-c", script]
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            command, env=self._environment, start_new_session=True, **options
        ) as p:
            try:
                found = None
                for _ in range(20):
                    time.sleep(3)
                    with suppress(sqlite3.Error):
                        earlier, found = found, read()
                        if found and found == earlier:
                            return found
                raise TimeoutError(command)
            finally:
                os.killpg(p.pid, signal.SIGTERM)


def darktable(paths, home, attach=(), detach=(), *, imports=True):
    """Imports pictures, or else takes the one that it has, and edits their tags.

    Gives what it then shows of each.
    """
    need("darktable", "xvfb-run")
    home.mkdir(exist_ok=True)
    edits = [f"dt.tags.attach(dt.tags.create({json.dumps(tag)}), image)" for tag in attach]
    edits += [f"dt.tags.detach(dt.tags.find({json.dumps(tag)}), image)" for tag in detach]
    script = DARKTABLE_SCRIPT.format(
        out=json.dumps(str(home / "shown")),
        paths=", ".join(json.dumps(str(path)) for path in paths),
        edits=" ".join(edits),
        image="dt.database.import(path)" if imports else "dt.database.get_image(1)",
    )
    places = ["--configdir", home, "--cachedir", home / "cache", "--disable-opencl"]
    command = ["xvfb-run", "-a", "darktable", *places, "--luacmd", script]
    done = subprocess.run(
        command, env=os.environ | {"HOME": str(home)}, capture_output=True, timeout=180
    )
    assert done.returncode == 0, done.stdout
    for lock in home.glob("*.lock"):
        lock.unlink()
    rows = (line.split("\t") for line in (home / "shown").read_text("utf-8").splitlines())
    return {
        name: {"fields": rest[:4], "tags": {tag for tag in rest[4:] if "darktable|" not in tag}}
        for name, *rest in rows
    }
