"""Correct training loops whose batches are uploaded on a second stream, for the cost of kernels=1.

It takes "resnet-32", "resnet-112" or "gpt2", and prints the seconds that the first 200 steps take, and the last loss.
"""
import sys
import time
from collections.abc import Callable, Iterator

import torch  # type: ignore[import-not-found]

STEPS = 200
Batch = tuple[torch.Tensor, torch.Tensor]
Task = tuple[torch.nn.Module, list[Batch], Callable[[torch.Tensor, torch.Tensor], torch.Tensor]]


def resnet(side: int) -> Task:
    import torchvision  # type: ignore[import-not-found]
    model = torchvision.models.resnet18(num_classes=10).cuda()
    batches = [(torch.randn(64, 3, side, side), torch.randint(10, (64,))) for _ in range(4)]
    return model, batches, lambda images, labels: torch.nn.functional.cross_entropy(model(images), labels)


def gpt2() -> Task:
    import transformers  # type: ignore[import-not-found]
    config = transformers.GPT2Config(vocab_size=4000, n_embd=256, n_layer=4, n_head=4, bos_token_id=1, eos_token_id=1)
    model = transformers.GPT2LMHeadModel(config).cuda()
    batches = [(tokens, tokens.clone()) for tokens in torch.randint(4000, (4, 8, 128))]
    return model, batches, lambda tokens, labels: model(tokens, labels=labels).loss


def prefetched(batches: list[Batch]) -> Iterator[Batch]:
    """Uploads each batch while the one before it is in use."""
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()
    ready = None
    for step in range(STEPS + 1):
        inputs, labels = batches[step % len(batches)]
        with torch.cuda.stream(side):
            coming = inputs.cuda(non_blocking=True), labels.cuda(non_blocking=True)
        if ready:
            yield ready
        main.wait_stream(side)
        for tensor in coming:
            tensor.record_stream(main)
        ready = coming


def main() -> None:
    torch.manual_seed(0)
    model, batches, loss_of = gpt2() if sys.argv[1] == "gpt2" else resnet(int(sys.argv[1].removeprefix("resnet-")))
    batches = [(inputs.pin_memory(), labels.pin_memory()) for inputs, labels in batches]
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for inputs, labels in prefetched(batches):
        loss = loss_of(inputs, labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    last_loss = loss.item()
    print("=", time.perf_counter() - start, last_loss)


main()
