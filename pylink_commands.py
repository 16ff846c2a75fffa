"""Where each command starts. This is no package's module, so that nothing of pylink's runs before it."""

import _signal  # type: ignore[import-not-found]  # The signal module imports enum.
import gc

gc.disable()  # The process is short, and makes few cycles.

# Python would answer Ctrl-C with a traceback. Being killed leaves nothing behind, need not wait for threads, and tells
# a shell's loop to stop.
if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
_signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)  # Where a parent has it ignored, workers' statuses are lost.

import formats  # noqa: E402, F401, as it sets up the way that an installation's modules are imported


def pylink() -> None:
    from linker.cli.driver import main

    main()


def ld() -> None:
    from linker.cli.ld import main

    main()


def link() -> None:
    from linker.cli.microsoft import main

    main()


def cc() -> None:
    from compiler.cli import main

    main()


def inspect() -> None:
    from formats.inspector.cli import main

    main()


def prune() -> None:
    from formats.inspector.prune.cli import main

    main()
