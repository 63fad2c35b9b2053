"""The manual's links lead somewhere, and it quotes its examples word for word."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = {page: page.read_text("utf-8") for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}


def prose(page):
    return re.sub(r"^```.*?^```", "", PAGES[page], flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall("^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub("`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


class Manual(unittest.TestCase):
    def test_every_link_has_its_file_and_heading(self):
        broken = [
            f"{page.name}: {target.name}#{anchor}"
            for page in PAGES
            for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))
        ]
        self.assertEqual(broken, [], broken)

    def test_the_readme_names_every_page(self):
        named = {target for target, _ in links(ROOT / "README.md")}
        self.assertEqual(set(ROOT.glob("docs/*.md")) - named, set())

    def test_code_from_an_example_is_in_it(self):
        for page in ROOT / "README.md", ROOT / "docs/cuda.md":
            pattern = r"\]\((\S*examples/\S+)\):\n\n```\w+\n(.*?)```"
            quotes = re.findall(pattern, PAGES[page], re.DOTALL)
            self.assertEqual(len(quotes), len(re.findall("```c(?:uda)?\n", PAGES[page])))
            for name, code in quotes:
                self.assertIn(code, (page.parent / name).read_text("utf-8"))


if __name__ == "__main__":
    unittest.main()
