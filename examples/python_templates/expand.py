"""A small template language: a line that starts with % is Python, and so is ${this}."""

import re


def expand(text, **parameters):
    program, depth = [], 0
    for line in text.split("\n"):
        if not line.startswith("%"):
            parts = re.split(r"\$\{(.*?)\}", line)
            values = (part if n % 2 else repr(part) for n, part in enumerate(parts))
            statement = f"emit({', '.join(values)})"
        elif (statement := line[1:].strip()) == "end":
            statement = "pass"
        program.append("  " * depth + statement)
        depth += statement.endswith(":") - (statement == "pass")
    lines = []
    # Each line of the template is one of the program, so an exception points into the template.
    code = compile("\n".join(program), text.path, "exec")
    exec(code, parameters | {"emit": lambda *values: lines.append("".join(map(str, values)))})
    return "\n".join(lines)
