"""pygls's client drives `sureloop lsp` over standard input and output."""

import asyncio
import io
import sys
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.lsp.client import LanguageClient

HEAD = """\
import numpy as np
import sureloop as sl
from sureloop import In, InOut, Out, f64
n, m = sl.sizes("n m")
print("not part of the protocol")
"""
SHIFT = """\
@sl.kernel
def shift(é𝑥: In[f64, n], y: InOut[f64, n]):
    for i in range(n):
        y[i] = é𝑥[i] + é𝑥[i + 1]
"""
FIRST = """\
def head(x):
    return x[0]
@sl.kernel
def first(x: In[f64, n + 1]) -> f64:
    return head(x)
"""
FIXABLE = {
    "Require m >= n": "def f(x: In[f64, m], y: Out[f64, n]):\n"
    + "    for i in range(n):\n        y[i] = x[i]",
    "Require n >= 3": "def f(x: In[f64, n]) -> f64:\n    'Its text.'\n    return x[2]",
    "Declare x as InOut": "def f(x: In[f64, 1]):\n    x[0] = 1",
    "Start from zeros": "def f() -> f64:\n    t = np.empty(2)\n    return t[1]",
    "Run the loop in order": "def f(x: InOut[f64, n]):\n"
    + "    for i in sl.parallel(1, n):\n        x[i] = x[i - 1]",
}


class Editor:
    def __init__(self, path):
        self.client, self.path, self.uri = LanguageClient("tests", "1"), path, path.as_uri()
        self.published, self.log, self.version = asyncio.Queue(), [], 0
        self.document = types.TextDocumentIdentifier(self.uri)
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.published.put_nowait(params)
        )
        self.client.feature(types.WINDOW_LOG_MESSAGE)(
            lambda params: self.log.append(params.message)
        )

    def type(self, text):
        self.version, self.text = self.version + 1, text
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def save(self, text):
        self.path.write_bytes(text.encode())
        if self.version:
            self.type(text)
            self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.document))
        else:
            self.version, self.text = 1, text
            item = types.TextDocumentItem(self.uri, "python", 1, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return list((await asyncio.wait_for(self.published.get(), 200)).diagnostics)

    async def hover(self, line):
        found = await self.client.text_document_hover_async(
            types.HoverParams(self.document, types.Position(line, 0))
        )
        return found and found.contents.value

    async def actions(self, diagnostic):
        request = types.CodeActionParams(
            self.document, diagnostic.range, types.CodeActionContext([diagnostic])
        )
        return {
            action.title: action
            for action in await self.client.text_document_code_action_async(request)
        }

    async def apply(self, action):
        (edit,), lines = action.edit.changes[self.uri], io.StringIO(self.text, "").readlines()
        old = lines[edit.range.start.line].encode("utf-16-le")
        parts = old[: 2 * edit.range.start.character], old[2 * edit.range.end.character :]
        lines[edit.range.start.line] = edit.new_text.join(
            part.decode("utf-16-le") for part in parts
        )
        return await self.save("".join(lines))


@asynccontextmanager
async def editor_for(folder, *options):
    editor = Editor(folder / "my kernels é.py")
    await editor.client.start_io(sys.executable, "-m", "sureloop", "lsp", *options)
    try:
        start = types.InitializeParams(types.ClientCapabilities())
        editor.capabilities = (await editor.client.initialize_async(start)).capabilities
        editor.client.initialized(types.InitializedParams())
        yield editor
    finally:
        await editor.client.shutdown_async(None)
        editor.client.exit(None)
        await editor.client.stop()


def in_an_editor(*options):
    def decorate(scenario):
        def test(tmp_path):
            async def run():
                async with editor_for(tmp_path, *options) as editor:
                    await scenario(editor)

            asyncio.run(run())

        return test

    return decorate


@in_an_editor()
async def test_a_refusal_has_its_witness_and_an_edit_that_fixes_it(editor):
    for text in (HEAD + SHIFT, "\ufeff" + (HEAD + SHIFT).replace("\n", "\r\n")):
        (refusal,) = await editor.save(text)
        assert refusal.code == "out-of-bounds" and "when n = 1, i = 0" in refusal.message
        assert refusal.range == types.Range(types.Position(8, 24), types.Position(8, 34))
        actions = await editor.actions(refusal)
        assert list(actions) == ["Narrow the loop to range(n - 1)"]
        assert await editor.apply(*actions.values()) == []


@in_an_editor()
async def test_lines_are_counted_as_python_counts_them(editor):
    assert editor.capabilities.text_document_sync.change == types.TextDocumentSyncKind.Full
    paged = HEAD + "\f\n# \u2028\x1c\x85\n" + SHIFT
    for text in paged, paged.replace("\n", "\r"):
        (refusal,) = await editor.save(text)
        assert refusal.range == types.Range(types.Position(10, 24), types.Position(10, 34))
        assert await editor.apply(*(await editor.actions(refusal)).values()) == []
        assert editor.text == text.replace("range(n)", "range(n - 1)")


@in_an_editor()
async def test_each_kind_of_fix(editor):
    for title, source in FIXABLE.items():
        (refusal,) = await editor.save(f"{HEAD}@sl.kernel\n{source}\n")
        assert await editor.apply((await editor.actions(refusal))[title]) == [], title


@in_an_editor()
async def test_only_what_changed_is_checked_again(editor):
    await editor.save(HEAD + SHIFT + FIRST)
    assert "proved by type: x[0] is in bounds" in await editor.hover(10)
    longer = HEAD + SHIFT.replace("    for", "    # a new line\n    for")
    editor.type(longer + FIRST)
    assert await editor.hover(10) is None
    await editor.save(longer + FIRST)
    assert "x[0] is in bounds" in await editor.hover(11)
    refusals = await editor.save(longer + FIRST.replace("x[0]", "x[1]"))
    assert [refusal.range.start.line for refusal in refusals] == [9, 11]
    assert editor.log == ["checked: shift, first", "checked: shift", "checked: first"]


@in_an_editor()
async def test_a_refusal_in_another_file_is_shown_on_its_caller(editor):
    text = HEAD + "from helpers import head\n" + FIRST.split("\n", 2)[2]
    editor.path.with_name("helpers.py").write_text("def head(x):\n    return x[1]\n")
    (refusal,) = await editor.save(text)
    assert "helpers.py:2: x[1] can be" in refusal.message and refusal.range.start.line == 7


@in_an_editor("--seconds", "3")
async def test_the_server_outlives_a_file_that_hangs_crashes_or_is_not_python(editor):
    faults = {
        "while True: pass": "stopped after 3 s",
        "import os; os.abort()": "ended early",
        "def (": "not valid Python",
    }
    for line, shown in faults.items():
        (warning,) = await editor.save(f"{HEAD}{line}\n")
        assert shown in warning.message
    assert await editor.save("while True: pass\n") == []  # it does not import sureloop
