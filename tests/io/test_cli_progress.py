"""The progress bar. A run lasts as long as the test keeps its input open."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

from support import CliTest, main, sheaf_command

COLUMNS = 50


def take_terminal():
    os.setsid()
    fcntl.ioctl(2, termios.TIOCSCTTY, 0)


def visible(output):
    """The lines that a terminal is left showing."""
    lines = []
    for written in output.decode().split("\n"):
        shown = ""
        for part in written.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return lines


class Progress(CliTest):
    def start(self, **options):
        command = sheaf_command("radius", "-", "-r", "1")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        run = subprocess.Popen(command, **pipes, **options)
        self.addCleanup(run.kill)
        return run

    def on_a_terminal(self, text):
        """Gives the text once the bar is there. Gives back the status and what is left in sight."""
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, COLUMNS, 0, 0))
        run = self.start(stderr=terminal, preexec_fn=take_terminal)

        def read_until(output, end):
            while end not in output:
                self.assertTrue(select.select([screen], [], [], 60)[0], output)
                output += os.read(screen, 4096)
            return output

        output = read_until(b"", b"reading")
        self.assertRegex(output, rb"^\r\[[.#]+\] +\d+ s +reading")
        self.assertLess(len(visible(output)[0]), COLUMNS)
        run.communicate(text, timeout=60)
        os.write(terminal, b"\0")
        return run.returncode, visible(read_until(output, b"\0")[:-1])

    def test_the_bar_is_wiped_at_the_end(self):
        self.assertEqual(self.on_a_terminal(b"0 0 0\n"), (0, [""]))

    def test_an_error_gets_a_clean_line(self):
        status, lines = self.on_a_terminal(b"0 0 0\n1 1 1\n1 x 1\n")
        self.assertEqual((status, len(lines)), (1, 2))
        self.assertRegex(lines[0], "^sheaf: .*line 3")

    def test_a_pipe_gets_no_bar(self):
        run = self.start(stderr=subprocess.PIPE)
        time.sleep(1.3)
        self.assertEqual(run.communicate(b"0 0 0\n", timeout=60)[1], b"")


if __name__ == "__main__":
    main()
