import random

import pytest
import torch

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.records import Record
from dassl_ssdg.data.sampler import DomainSampler, ImageSet


def random_domains(seed):
    draw = random.Random(seed)
    return torch.tensor([domain for domain in range(draw.randint(1, 4)) for _ in range(draw.randint(1, 40))])


@pytest.mark.parametrize("seed", range(20))
def test_batches_are_balanced_do_not_repeat_early_and_depend_only_on_the_step(seed):
    domains, size = random_domains(seed), 8 + seed
    sampler = DomainSampler(domains, size, seed)
    batches = [sampler.positions(step) for step in range(12)]
    for batch in batches:
        counts = domains[batch].bincount()
        assert len(batch) == size and counts.max() - counts.min() <= 1
        assert torch.equal(domains[batch], domains[batch].sort().values)
    epoch = torch.cat([sampler.positions(step) for step in range(sampler.steps_per_epoch)])
    for domain in domains.unique():
        seen = epoch[domains[epoch] == domain]
        assert len(seen.unique()) == min(len(seen), (domains == domain).sum())
    assert torch.equal(DomainSampler(domains, size, seed).positions(9), batches[9])


@pytest.mark.parametrize("seed", range(20))
def test_mixed_batches_cover_the_set_with_two_images_of_every_domain(seed):
    domains = random_domains(seed)
    images = ImageSet("any", [Record("", 0, str(each)) for each in domains.tolist()], None, list("0123"))
    batches = images.mixed_batches(8)
    assert set(torch.cat(batches).tolist()) == set(range(len(domains)))
    assert all(domains[batch].bincount(minlength=int(domains.max()) + 1).min() >= 2 for batch in batches)


def test_a_batch_too_small_for_the_domains_is_refused():
    with pytest.raises(InputError, match="to 6 or more"):
        DomainSampler(torch.arange(3), 5, 0)
