"""The targets of a repository of installed wheels."""

load("//tools/rules:python.bzl", "py_files")

# buildifier: disable=unnamed-macro
def wheel_libraries(wheels):
    """Declares a library for each.

    Args:
      wheels: By name, the top-level files and folders of each, and the wheels that it needs.
    """
    for name, wheel in wheels.items():
        py_files(
            name = name,
            data = native.glob(
                [
                    pattern.format(root.removesuffix(".py").removesuffix(".so"))
                    for root in wheel["roots"]
                    for pattern in ("site/{}/**", "site/{}.py", "site/{}.so", "site/__pycache__/{}.*.pyc")
                ],
                allow_empty = True,
                exclude = [
                    # It holds the hashes of scripts that name their Python by its absolute path.
                    "site/*.dist-info/RECORD",
                    # Bazel 7 cannot put such names in runfiles.
                    "site/**/* *",
                ],
            ),
            root = "site",
            deps = wheel["needs"],
        )
