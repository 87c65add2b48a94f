"""Writes the SIMT template's PTX, for each word size. It follows ForEachRowOfThread."""

import sys
from pathlib import Path

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, advance, for_range, maximum, minimum
from opwright.emit.object_file import compile_object
from opwright.targets.cuda.machine import GLOBAL, SMALL, Entry


def _entry(word_bytes: int) -> Entry:
    entry = Entry(f"select_simt{word_bytes}", words=12)
    builder = entry.builder
    rows, row_words, _, condition_stride, words_per_block, row_threads, thread_rows = map(
        entry.word, range(7)
    )
    conditions, x, y, out = (builder.inttoptr(entry.word(index), GLOBAL) for index in range(7, 11))
    word = llvm.VectorType(SMALL, 4) if word_bytes == 16 else llvm.IntType(8 * word_bytes)

    thread = builder.zext(entry.thread, INDEX)
    begin = builder.mul(builder.zext(entry.block, INDEX), words_per_block)
    end = minimum(builder, builder.add(begin, words_per_block), builder.mul(rows, row_words))
    first_row = builder.add(builder.udiv(begin, row_words), builder.udiv(thread, row_threads))
    last_row = builder.udiv(builder.sub(end, INDEX(1)), row_words)
    lane = builder.urem(thread, row_threads)
    holds = entry.variable(llvm.IntType(8))
    builder.store(builder.trunc(entry.word(11), llvm.IntType(8)), holds)

    with for_range(builder, first_row, builder.add(last_row, INDEX(1)), thread_rows) as row:
        with builder.if_then(builder.icmp_signed("!=", entry.word(7), INDEX(0))):
            address = advance(builder, conditions, builder.mul(row, condition_stride))
            builder.store(builder.load(address, typ=llvm.IntType(8)), holds)
        side = builder.select(
            builder.icmp_signed("!=", builder.load(holds), llvm.IntType(8)(0)), x, y
        )

        def load(index: llvm.Value) -> tuple[llvm.Value, llvm.Value]:
            offset = builder.mul(index, INDEX(word_bytes))
            return builder.load(
                advance(builder, side, offset), align=word_bytes, typ=word
            ), advance(builder, out, offset)

        row_begin = builder.mul(row, row_words)
        first = builder.add(maximum(builder, begin, row_begin), lane)
        stop = minimum(builder, end, builder.add(row_begin, row_words))
        entry.share_out(
            first, stop, row_threads, 4, load, lambda item: builder.store(*item, align=word_bytes)
        )
    return entry


def entries() -> list[Entry]:
    return [_entry(word_bytes) for word_bytes in (1, 2, 4, 8, 16)]


if __name__ == "__main__":
    module = llvm.Module("select_simt")
    for simt_entry in entries():
        simt_entry.embed(module)
    Path(sys.argv[1]).write_bytes(compile_object(module))
