"""The official client drives `sureloop mcp` over standard input and output."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

FILE = """\
import sureloop as sl
from sureloop import In, InOut, Out, f64
n = sl.sizes("n")
print("not part of the protocol")

@sl.kernel
def scale(x: In[f64, n], y: Out[f64, n]):
    t = x * 2
    y[:] = t + 1

@sl.kernel  # é
def running(x: InOut[f64, n]):
    for i in range(1, n):
        x[i] += x[i - 1]
"""
DEF = "def scale(x: In[f64, n], y: Out[f64, n]):\n"
FUSED = DEF + "    for i in range(n):\n        y[i] = 1 + (x[i] + x[i])\n"


def with_a_server(scenario):
    def test(tmp_path):
        file = tmp_path / "my kernels.py"
        file.write_text(FILE, encoding="utf-8")
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "sureloop", "mcp"], env=dict(os.environ)
        )

        async def run():
            async with Client(command) as client:

                async def call(tool, **arguments):
                    """The answer, or the text of the error."""
                    result = await client.call_tool(tool, {"file": str(file), **arguments})
                    return result.content[0].text if result.is_error else result.structured_content

                await scenario(call, file)

        asyncio.run(run())

    return test


@with_a_server
async def test_the_tools_that_only_look(call, file):
    assert (await call("check"))["ok"]
    assert (await call("explain", kernel="scale", sizes={"n": 8}))["ops"]["mul"] == 8
    assert (await call("equiv", first="running", second="running"))["verdict"] == "proved"
    assert "but running takes" in await call("equiv", first="scale", second="running")
    split = await call("try_schedule", kernel="running", steps='split("i", 4).unroll("i_inner", 4)')
    assert split["legal"] and "i_outer" in split["loops"]
    racing = await call("try_schedule", kernel="running", steps='parallel("i")')
    assert not racing["legal"] and "x[1]" in racing["reason"]
    assert "malformed" in await call("try_schedule", kernel="running", steps='save("out.json")')
    assert "has no kernel --help" in await call("explain", kernel="--help")
    file.write_text(FILE.replace("i - 1", "i + 1"), encoding="utf-8")
    assert "when n = 2, i = 1" in (await call("check"))["refusals"][0]


@with_a_server
async def test_a_proved_rewrite_keeps_the_rest_of_the_file_as_it_was_saved(call, file):
    def saved(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    file.write_bytes(saved(FILE))
    read = await call("read_kernel", kernel="scale")
    done = await call("rewrite_kernel", kernel="scale", source=FUSED, revision=read["revision"])
    assert done["verdict"].startswith("proved")
    assert file.read_bytes() == saved(FILE.replace(read["source"], "@sl.kernel\n" + FUSED))
    assert (await call("read_kernel", kernel="scale"))["revision"] == done["revision"]


@with_a_server
async def test_any_other_rewrite_leaves_the_file_alone(call, file):
    revision = (await call("read_kernel", kernel="scale"))["revision"]
    refused = {
        DEF + "    y[:] = (x + 0.5) * 2 + 1e-9": "different: y[0] is",
        DEF + "    y[n] = 0": "error[out-of-bounds]",
        DEF + "    y[:] = x * 2 + (1 if n != 1 << 40 else 0)": "undecided",
        '@sl.kernel(numerics="fast")\n' + FUSED: "decorators unchanged",
        FUSED + "n = 3": "give one def",
        "def scale(": "not valid Python",
    }
    for source, shown in refused.items():
        assert shown in await call(
            "rewrite_kernel", kernel="scale", source=source, revision=revision
        )
        assert file.read_text(encoding="utf-8") == FILE
    file.write_text(FILE + "# a later edit\n", encoding="utf-8")
    stale = await call("rewrite_kernel", kernel="scale", source=FUSED, revision=revision)
    assert "has changed since it was read" in stale


@with_a_server
async def test_an_edit_during_the_proof_is_not_lost(call, file):
    meddling = (
        FILE
        + "open(__file__, 'a').write('# meanwhile\\n' * ('for' in scale._snapshot.source.text))\n"
    )
    file.write_text(meddling, encoding="utf-8")
    revision = (await call("read_kernel", kernel="scale"))["revision"]
    answer = await call("rewrite_kernel", kernel="scale", source=FUSED, revision=revision)
    assert "has changed since it was read" in answer
    assert file.read_text(encoding="utf-8") == meddling + "# meanwhile\n"
