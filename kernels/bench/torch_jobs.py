"""Correct PyTorch jobs that copy pinned memory, for the cost of the default options.

For each line "NAME MILLISECONDS" it runs a job for that long, and prints the time of a step. With 0 it sets the job up,
and prints the result of its first steps.
"""
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import torch  # type: ignore[import-not-found]

# Each step gives a tensor or a number that depends on all the copies so far.
Job = Iterator[torch.Tensor | float]


def training(model: torch.nn.Module, losses: Iterator[torch.Tensor]) -> Job:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for loss in losses:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield loss.detach()


def layers() -> torch.nn.Module:
    return torch.nn.Sequential(*(torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.GELU()) for _ in range(8)))


def resnet() -> Job:
    import torchvision  # type: ignore[import-not-found]
    model = torchvision.models.resnet18(num_classes=10).cuda()
    samples = torch.utils.data.TensorDataset(torch.randn(512, 3, 112, 112), torch.randint(10, (512,)))
    loader = torch.utils.data.DataLoader(samples, 64, sampler=[index % 512 for index in range(1 << 20)],
                                         pin_memory=True, num_workers=3)
    return training(model, (torch.nn.functional.cross_entropy(model(images.cuda(non_blocking=True)),
                                                              labels.cuda(non_blocking=True))
                            for images, labels in loader))


def generate() -> Job:
    import transformers  # type: ignore[import-not-found]
    config = transformers.GPT2Config(vocab_size=4000, n_embd=256, n_layer=4, n_head=4, bos_token_id=1, eos_token_id=1)
    model = transformers.GPT2LMHeadModel(config).cuda().eval()
    prompt = torch.randint(2, 4000, (4, 16)).cuda()
    while True:
        yield model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=16, min_new_tokens=16,
                             do_sample=False, pad_token_id=0).sum()


def save_on_cpu() -> Job:
    model, batch = layers().cuda(), torch.randn(256, 1024, device="cuda")

    def losses() -> Iterator[torch.Tensor]:
        while True:
            with torch.autograd.graph.save_on_cpu(pin_memory=True):
                loss = model(batch).square().mean()
            yield loss

    return training(model, losses())


def fsdp_offload() -> Job:
    from torch.distributed import fsdp  # type: ignore[import-not-found]
    store = os.path.join(tempfile.mkdtemp(), "store")
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl", init_method=f"file://{store}", rank=0, world_size=1)
    model, batch = layers(), torch.randn(256, 1024, device="cuda")
    for part in [*model, model]:
        fsdp.fully_shard(part, offload_policy=fsdp.CPUOffloadPolicy())
    return training(model, (model(batch).square().mean() for _ in itertools.count()))


def item() -> Job:
    counter = torch.zeros((), device="cuda")
    while True:
        counter += 1
        yield sum(counter.item() for _ in range(100))


def small_uploads() -> Job:
    sources = [torch.full((64,), float(index)).pin_memory() for index in range(100)]
    targets = list(torch.zeros(len(sources), 64, device="cuda"))
    while True:
        for source, target in zip(sources, targets, strict=True):
            target.copy_(source, non_blocking=True)
        torch.cuda.synchronize()
        yield targets[-1][0]


def flat_offload() -> Job:
    """The CPU updates one bucket of a pinned buffer while the next is downloaded. Buckets do not end at a page."""
    gradients = torch.randn(16 * 300_001, device="cuda")
    staged, weights = torch.empty(len(gradients), pin_memory=True), torch.zeros(len(gradients))
    buckets = list(zip(gradients.chunk(16), staged.chunk(16), weights.chunk(16), strict=True))
    while True:
        arrivals = []
        for gradient, landing, _ in buckets:
            landing.copy_(gradient, non_blocking=True)
            arrivals.append(torch.cuda.current_stream().record_event())
        for arrival, (_, landing, weight) in zip(arrivals, buckets, strict=True):
            arrival.synchronize()
            weight.sub_(landing, alpha=0.1)
        yield weights[-1]


def run_for(job: Job, seconds: float) -> float:
    start, steps = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        next(job)
        steps += 1
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


def main() -> None:
    makers: list[Callable[[], Job]] = [resnet, generate, save_on_cpu, fsdp_offload, item, small_uploads, flat_offload]
    jobs: dict[str, Job] = {}
    torch.set_num_threads(4)
    # A process saves up its budget while it waits. Copying for a tenth of that time spends those savings, and the
    # first seconds spend the free time.
    spender = item()
    run_for(spender, 1)
    last_turn = time.perf_counter()
    for line in sys.stdin:
        name, milliseconds = line.split()
        if int(milliseconds):
            run_for(spender, (time.perf_counter() - last_turn) / 10)
            print("=", run_for(jobs[name], int(milliseconds) / 1000) * 1e9, flush=True)
            last_turn = time.perf_counter()
        else:
            torch.manual_seed(0)
            jobs[name] = next(maker for maker in makers if maker.__name__ == name)()
            print("=", sum(float(next(jobs[name])) for _ in range(4)), flush=True)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


main()
