import io

from trueup.cli.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_quick_work_is_silent():
    stream = Terminal()
    with Progress(stream, iter([0, 0.1]).__next__) as progress:
        progress("checking")
    assert stream.getvalue() == ""


def test_a_log_gets_an_occasional_plain_line_with_the_time_left():
    stream = io.StringIO()
    with Progress(stream, iter([0, 5, 30, 31]).__next__) as progress:
        for _ in range(3):
            progress("timing a\x1b[31m", done=1, total=4)
    assert stream.getvalue() == "trueup: [1/4 30s, about 1m30s left] timing a\\x1b[31m\n"


def test_a_terminal_line_is_erased_at_the_end():
    stream = Terminal()
    with Progress(stream, iter([0, 2]).__next__) as progress:
        progress("timing")
    assert stream.getvalue() == "\r\x1b[K[2s] timing\r\x1b[K"
