"""Runs users' Python files as modules, and finds their kernels."""

import contextlib
import io
import linecache
import sys
import traceback
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from sureloop.api.graphs.graph import Graph
from sureloop.api.kernel import Kernel
from sureloop.cli.status import UsageError
from sureloop.errors import Refusal

# Each with the name of the variable that holds it.
Kernels = list[tuple[str, Kernel]]


class RefusedOnImport(Refusal):
    """A file called a kernel that was refused. `kernels` are those that it had defined by then."""

    kernels: Kernels


@dataclass
class Imports:
    """More folders to import from. `helpers` gathers the files of the user's that were imported."""

    folders: list[Path] = field(default_factory=list)
    helpers: list[Path] = field(default_factory=list)


def load_kernels(files: Sequence[Path], imports: Imports | None = None) -> Kernels:
    """A file may hold only helpers, as long as another has a kernel."""
    distinct = {file.absolute(): file for file in files}.values()
    kernels = [named for file in distinct for named in _kernels_of(file, imports or Imports())]
    if not kernels:
        names = ", ".join(map(str, files))
        raise UsageError(f"no kernels in {names}; mark a top-level function with @sl.kernel")
    return kernels


def load_kernel(file: Path, name: str) -> Kernel:
    return kernel_named(load_kernels([file]), name, file)


def kernel_named(loaded: Kernels, name: str, file: Path) -> Kernel:
    kernels, name = dict(loaded), unicodedata.normalize("NFKC", name)
    if name not in kernels:
        raise UsageError(f"{file} has no kernel {name}; it has {', '.join(kernels)}")
    return kernels[name]


def kernels_in(file: Path, text: str) -> Kernels:
    """As if the file held this text, for the rest of the process."""
    path = str(file.absolute())
    linecache.cache[path] = len(text), None, io.StringIO(text).readlines(), path
    return _kernels_of(file, Imports(), text)


def _kernels_of(file: Path, imports: Imports, text: str | None = None) -> Kernels:
    # Not resolved: Bazel gives symbolic links, and helpers lie beside the link.
    path = file.absolute()
    try:
        # Compiled afresh, since a .pyc file can outlive an edit made within the same second.
        code = compile(
            path.read_bytes() if text is None else text, str(path), "exec", dont_inherit=True
        )
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        details = "".join(traceback.format_exception_only(error)).rstrip()
        raise UsageError(f"{file} is not valid Python\n{details}") from None

    root, package = path.parent, list[str]()
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, package = root.parent, [root.name, *package]
    name = ".".join([*package, path.stem])
    module = ModuleType(f"{name}_kernels" if name in sys.modules else name)
    module.__file__, module.__package__ = str(path), ".".join(package)
    with _importing(module, [path.parent, root, Path.cwd()], imports):
        try:
            exec(code, vars(module))
        except Refusal as refusal:
            stopped = RefusedOnImport(refusal.diagnostics)
            stopped.kernels = _own_kernels(module)
            raise stopped from None
        except (Exception, SystemExit) as error:
            problem = f"{file} failed while it was imported\n{_user_frames(error)}"
            raise UsageError(problem) from None
        return _own_kernels(module) + _own_graphs(module)


@contextlib.contextmanager
def _importing(module: ModuleType, folders: list[Path], imports: Imports) -> Iterator[None]:
    """The file sees neither our arguments nor our standard output, which may be JSON."""
    path, arguments, before = sys.path, sys.argv, set(sys.modules)
    # These go last, so that a copy of NumPy made for another Python does not hide ours.
    more = [folder.absolute() for folder in imports.folders]
    sys.path, sys.argv = [*map(str, folders), *path, *map(str, more)], [str(module.__file__)]
    sys.modules[module.__name__] = module
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.path, sys.argv = path, arguments
        sys.modules.pop(module.__name__, None)
        # The next file may have helpers of the same names in its own folder.
        new = sys.modules.keys() - before
        local = {name for name in new if _lies_in(sys.modules[name], [*folders, *more])}
        for name in new:
            if name.partition(".")[0] in local:
                file = getattr(sys.modules.pop(name), "__file__", None)
                imports.helpers += [Path(file)] if file else []


def _lies_in(module: ModuleType, folders: list[Path]) -> bool:
    spec = getattr(module, "__spec__", None)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return any(Path(place).parent in folders for place in places)


def _user_frames(error: BaseException) -> str:
    ours = (f"{Path(__file__).parent.parent}/", "<frozen ")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    lines = traceback.format_list(frames) + traceback.format_exception_only(error)
    return "".join(lines).rstrip()


def _own_kernels(module: ModuleType) -> Kernels:
    """Leaves out imported kernels, and second names for one kernel."""
    names: dict[Kernel, str] = {}
    for name, value in vars(module).items():
        is_own = isinstance(value, Kernel) and not _is_imported(value, value.__module__, module)
        if is_own and (value not in names or name == value.__wrapped__.__name__):
            names[value] = name
    return [pair for kernel, name in names.items() for pair in kernel._named(name)]


def _own_graphs(module: ModuleType) -> Kernels:
    """Each as the kernel of one tick, under its first name."""
    graphs = {
        value: name
        for name, value in reversed(vars(module).items())
        if isinstance(value, Graph) and not _is_imported(value, value._module, module)
    }
    return [(name, graph._tick(name)) for graph, name in reversed(graphs.items())]


def _is_imported(thing: object, origin: str, module: ModuleType) -> bool:
    home = sys.modules.get(origin, module)
    return home is not module and any(value is thing for value in vars(home).values())
