from halbuild.toolchain.tools import CondaTool

GDB = CondaTool("gdb", pins=("gdb==18.1",), parts=(("bin/gdb",),))
