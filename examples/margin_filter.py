from dassl_ssdg.extend import FILTER_REGISTRY, Candidates, Filter, Fraction


@FILTER_REGISTRY.register("margin")
class MarginFilter(Filter):
    """Keeps a candidate whose best class leads the second by `gap`."""

    def __init__(self, gap: Fraction = 0.5):
        super().__init__()
        self.gap = gap

    def forward(self, candidates: Candidates):
        best, second = candidates.probabilities.topk(2).values.unbind(2)
        return (best - second >= self.gap).float()
