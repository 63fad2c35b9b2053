"""The help, and the answer to a mistyped name."""

import re
import shlex
from pathlib import Path

from support import CliTest, main, program

MANUAL = Path(__file__).parents[2] / "docs/cli.md"


class Help(CliTest):
    def printed(self, *arguments):
        run = self.run_program([program(1), *arguments])
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        return run.stdout

    def helps(self):
        commands = re.findall(r"^  ([a-z]+) +[A-Z]", self.printed("--help"), re.MULTILINE)
        self.assertIn("radius", commands)
        return {command: self.printed(command, "--help") for command in commands}

    def test_each_way_to_ask(self):
        self.assertRegex(self.printed("--version"), r"^sheaf \d+\.\d+")
        self.assertEqual(self.printed("help"), self.printed("-h"))
        self.assertIn("Usage: sheaf knn", self.printed("help", "knn"))
        self.assertIn("--no-self", self.printed("radius", "-r", "x", "-h"))

    def test_every_example_lacks_only_its_files_and_every_flag_is_in_the_manual(self):
        manual = MANUAL.read_text(encoding="utf-8")
        for command, text in self.helps().items():
            examples = re.findall(r"sheaf (.*)", text.split("Examples:")[1])
            self.assertTrue(examples)
            for example in examples:
                name, *arguments = shlex.split(example)
                self.assertEqual(name, command)
                if "CLOUD" not in text:
                    self.assertTrue(self.printed(name, *arguments))
                    continue
                cloud, *flags = arguments
                run = self.sheaf(name, cloud, *flags)
                self.assert_refused(run, 1)
                self.assertRegex(run.stderr, f"{cloud}.*No such file|built without lib")
            for flag in re.findall(r"^  (-\S+)", text, re.MULTILINE):
                self.assertRegex(manual, f"`{flag}[ `]")

    def test_a_mistyped_flag_gets_the_nearest(self):
        cases = {
            "radius --distnaces": "did you mean --distances?",
            "radius --dist": "did you mean --distances?",
            "radius --noself": "did you mean --no-self?",
            "radius -json": "did you mean --json?",
            "radius --SORT=index": "did you mean --sort?",
            "radius --radius": "did you mean -r?",
            "radius -r0.5": "did you mean -r?",
            "radius --output": "did you mean -o?",
            "knn -r": "did you mean --max-distance?",
            "knn --half": "a flag of sheaf radius, but not of sheaf knn",
            "radius --banana": "sheaf radius --help lists the flags",
            "radius --" + "x" * 5000: "lists the flags",
        }
        for line, message in cases.items():
            self.assert_refused(self.sheaf(*line.split()), 2, message)

    def test_a_mistyped_command_gets_the_nearest(self):
        cases = {
            "raduis": "radius",
            "KNN": "knn",
            "nearest": "knn",
            "version": "--version",
        }
        for typed, meant in cases.items():
            self.assert_refused(self.sheaf(typed), 2, f"did you mean 'sheaf {meant}'?")
        self.assert_refused(self.sheaf("scan.las"), 2, "try 'sheaf info CLOUD")


if __name__ == "__main__":
    main()
