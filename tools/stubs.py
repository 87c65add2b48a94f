"""Writes an extension module's type stubs from the protocol that states its interface."""

import ast
import sys
from pathlib import Path


def stubs(protocol_source: str) -> str:
    statements: list[ast.stmt] = []
    for statement in ast.parse(protocol_source).body:
        if not isinstance(statement, ast.ClassDef):
            statements.append(statement)
            continue
        for member in statement.body:
            if isinstance(member, ast.FunctionDef):
                del member.args.args[0]
            statements.append(member)
    return ast.unparse(ast.Module(statements, type_ignores=[]))


if __name__ == "__main__":
    print(stubs(Path(sys.argv[1]).read_text(encoding="utf-8")))
