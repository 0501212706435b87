"""`trueup run --backend`."""


def test_each_backend_is_a_case_with_its_compile_time_and_its_replay(project):
    project.write("case.py", "")
    project.write("mine.py", "def same(f): return f\ndef backend(f): return lambda x: x + x", header="")
    project.command("case.py", "--backend", "mine.py", "--backend", "mine.py:same", "--no-timing")
    assert project.status == 1
    assert "compile time" in project.out
    assert "1 of 2 cases correct; 1 pass_miss" in project.out
    assert "trueup run case.py --backend mine.py:same" in project.out


def test_a_name_that_the_file_lacks_is_refused_at_once(project):
    project.write("case.py", "def backend(f): return f")
    project.command("case.py", "--backend", "case.py:backnd")
    assert (project.status, project.out) == (2, "")
    assert "did you mean 'backend'" in project.err
