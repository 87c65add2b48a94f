"""One of two ranks of distributed_test.py."""

import copy
import sys

import torch
import torch.distributed as dist


def check_collectives(rank):
    def mine():
        return torch.full((4,), rank + 1.0, device="opw") * 1

    x = mine()
    dist.all_reduce(x)
    assert x.tolist() == [3] * 4
    x = mine()
    (result,) = dist.broadcast(x, src=1, async_op=True).get_future().wait()
    assert (result.device, x.tolist()) == (x.device, [2] * 4)
    parts = [torch.empty_like(x) for _ in range(2)]
    dist.all_gather(parts, mine())
    assert [part.tolist() for part in parts] == [[1] * 4, [2] * 4]
    dist.all_to_all_single(x, mine())
    assert x.tolist() == [1, 1, 2, 2]
    # Both ranks receive first, which only asynchronous work survives.
    for work in [dist.irecv(x, 1 - rank), dist.isend(mine(), 1 - rank)]:
        work.wait()
    assert x.tolist() == [2 - rank] * 4
    names = [None, None]
    dist.all_gather_object(names, f"rank {rank}")
    assert names == ["rank 0", "rank 1"]
    dist.barrier()


def check_training(rank, **options):
    """Each rank takes half of a batch. The reference takes all of it, on the CPU."""
    torch.manual_seed(0)
    reference = torch.nn.Sequential(torch.nn.Linear(6, 16), torch.nn.GELU(), torch.nn.Linear(16, 2))
    model = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(reference).to("opw"), **options)
    optimizers = [torch.optim.AdamW(each.parameters(), lr=0.01) for each in (reference, model)]
    for batch in torch.randn(5, 8, 6):
        reference(batch).square().mean().backward()
        model(batch.chunk(2)[rank].to("opw")).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(
        model.module.state_dict(), reference.state_dict(), check_device=False
    )


def main():
    rank, rendezvous, backend = int(sys.argv[1]), sys.argv[2], sys.argv[3] or None
    dist.init_process_group(backend, init_method=rendezvous, rank=rank, world_size=2)
    check_collectives(rank)
    check_training(rank)
    check_training(rank, device_ids=[0], gradient_as_bucket_view=True, find_unused_parameters=True)
    dist.destroy_process_group()
