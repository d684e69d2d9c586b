"""Which files can be taken for an untraced run's outputs."""

from eb_daemon.inputs.artifacts import artifacts_among


def test_reports_and_ignored_build_folders_are_and_what_a_person_may_save_is_not(project):
    made = ["junit.xml", "web/coverage.xml", "dist/a.js", "web/.next/x", "t/d/x"]
    saved = ["notes", ".env", "data/a.csv", "build/new.py", "coverage.py", "bin"]
    project.write(".gitignore", "dist/\n.next\ndata/\n.env\n")
    project.write("t/CACHEDIR.TAG", "")
    project.git("init")
    paths = [str(project.write(name, "")) for name in made + saved]
    assert artifacts_among(paths, str(project.root)) == set(paths[: len(made)])
