"""`print` and `assert` in kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler_machinery
from numba.core.imputils import lower_builtin
from numba.core.rewrites.static_raise import RewriteConstRaises

from incdbscan.engine.jit.memory import ADDRESS, StructType, declare, numba_type


def kernel_print(*values: object) -> None:
    """Stands in for `print`, whose Numba version hangs in a kernel. It takes text, numbers and structs."""


declare(kernel_print, lambda _, arguments, __: types.none(*arguments), prefer_literal=True)


@lower_builtin(kernel_print, types.VarArg(types.Any))
def _print(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    python = context.get_python_api(builder)
    printf = ir.FunctionType(ir.VoidType(), [ADDRESS], var_arg=True)
    write_stdout = cgutils.get_or_insert_function(builder.module, printf, "PySys_WriteStdout")

    def write(template: str, *values: Any) -> None:
        builder.call(write_stdout, [context.insert_const_string(builder.module, template), *values])

    def show(typ: Any, value: Any) -> None:
        if isinstance(typ, types.Literal):
            write(str(typ.literal_value).replace("%", "%%"))
        elif isinstance(typ, types.Float):
            write("%.17g", value)
        elif isinstance(typ, types.Integer | types.Boolean):
            write("%lld", context.cast(builder, value, typ, types.int64))
        elif isinstance(typ, StructType):
            for number, (name, annotation) in enumerate(typ.cls.__annotations__.items()):
                write(f", {name}=" if number else f"{typ}({name}=")
                show(
                    numba_type(annotation), context.get_getattr(typ, name)(context, builder, typ, value, name)
                )
            write(")")
        else:
            write(f"<{typ}>")

    gil = python.gil_ensure()
    for number, (typ, value) in enumerate(zip(signature.args, arguments, strict=True)):
        write(" " if number else "")
        show(typ, value)
    write("\n")
    python.gil_release(gil)
    return context.get_dummy_value()


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class ConstantRaises(compiler_machinery.FunctionPass):
    """Makes `assert` and `raise` compile. Their messages must be constant, since kernels cannot allocate."""

    _name = "incdbscan_constant_raises"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        rewrite, blocks = RewriteConstRaises(state), state.func_ir.blocks
        for label, block in blocks.items():
            if rewrite.match(state.func_ir, block, None, None):
                blocks[label] = rewrite.apply()
        return True
