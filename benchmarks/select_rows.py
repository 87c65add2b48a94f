"""Finds the row length from which Select's SIMT template beats the broadcast template.

A mapped condition makes SIMT decline, and on the host it is read like any other memory. To see
below the present limit, lower kSelectSimtShortestRowBytes first.
"""

import functools
import itertools

import torch

import torch_opw
from benchmarks.machine import describe_machine
from benchmarks.timing import mean_ratio, race

ROW_BYTES = (16, 32, 48, 64, 100, 128, 256, 500, 1024, 4100)
TOTAL_BYTES = (60_000, 2_000_000, 40_000_000)


def main() -> None:
    print(describe_machine())
    print(f"row bytes  template   speed-up over broadcast, at {TOTAL_BYTES} bytes")
    for row_bytes in ROW_BYTES:
        ratios = []
        for total, dtype in itertools.product(TOTAL_BYTES, (torch.float32, torch.int8)):
            shape = (total // row_bytes, row_bytes // dtype.itemsize)
            x, y = (torch.ones(shape, dtype=dtype, device="opw") for _ in range(2))
            mask = torch.rand(shape[0], 1) < 0.5
            sides = [
                functools.partial(torch.where, condition, x, y)
                for condition in (mask.to("opw"), torch_opw.map_host(mask))
            ]
            first_choice, broadcast = race(sides, rounds=9)
            ratios.append(broadcast / first_choice)
        template = torch_opw.explain(sides[0]).steps[0].template
        print(
            f"{row_bytes:9}  {template:9}",
            *(f"{ratio:5.2f}" for ratio in ratios),
            " mean",
            mean_ratio(ratios),
        )


if __name__ == "__main__":
    main()
