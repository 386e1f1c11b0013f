"""Sparse products and sparse gradients are exact."""

import pytest
from switch_support import exact, gradient, outcome, telling, torch

F = torch.nn.functional

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error:.*may vary")

LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_products_and_their_sums_are_exact(device, layout):
    # 4097^2 is 16785409, which float32 lacks.
    row = torch.tensor([[4097.0, 3e9, -1, -3e9]], device=device)
    column = torch.tensor([[4097.0], [1], [16785408], [1]], device=device)
    matrix, zero = row.to_sparse(layout=layout), row.new_zeros(1, 1)
    with exact(strict=True) as report:
        results = [
            matrix @ column,
            matrix @ column[:, 0],
            torch.sparse.mm(matrix, column),
            torch.addmm(zero + 1, matrix, column) - 1,
            column.T @ row.T.to_sparse(layout=layout),
            gradient(lambda x: row.T.to_sparse(layout=layout) @ x, zero, column),
        ]
        if layout is torch.sparse_coo:
            results += [torch.hspmm(matrix, column).to_dense(), row[None].to_sparse().bmm(column[None])]
        elif layout is torch.sparse_csr and device == "cuda":
            results += [torch.baddbmm(zero[None], row[None].to_sparse_csr(), column[None])]
    assert [each.item() for each in results] == [1] * len(results)
    assert report.replaced["sparse_product"] >= len(results)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("layout", [*LAYOUTS, torch.sparse_bsr], ids=str)
def test_products_agree_with_dense_ones(device, layout, dtype):
    torch.manual_seed(0)
    left, right, start = (
        torch.randn(shape, dtype=dtype, device=device) for shape in [(6, 8), (8, 4), (6, 4)]
    )
    left[torch.rand(6, 8) < 0.6] = 0
    matrix = left.to_sparse(layout=layout, blocksize=(2, 2) if layout is torch.sparse_bsr else None)
    for product in (
        lambda a: a @ right,
        lambda a: start.T @ a,
        lambda a: torch.addmm(start, a, right, beta=0.5, alpha=-3),
        lambda a: torch.addmm(start * torch.nan, a, right, beta=0),
        lambda a: torch.addmm(start[0], a, right, out=start.new_empty(0)),
        lambda a: start.clone().addmm_(a, right),
        lambda a: a @ right[:, :0],
    ):
        with exact(strict=True):
            found = outcome(product, matrix)
        if isinstance(found, tuple):
            assert found == outcome(product, matrix)
        else:
            torch.testing.assert_close(found, product(left))


def test_batches_agree_with_dense_ones(device):
    left, right = torch.randn(3, 5, 6, device=device).relu(), torch.randn(3, 6, 2, device=device)
    with exact(strict=True):
        torch.testing.assert_close(left.to_sparse().bmm(right), left @ right)


def test_bad_products_get_pytorchs_errors(device):
    matrix = torch.eye(3, device=device).to_sparse()
    dense = matrix.to_dense()
    for call in (
        lambda: matrix @ dense[:2],
        lambda: torch.addmm(dense[:2], matrix, dense),
        lambda: matrix @ dense.double(),
    ):
        expected = outcome(call)
        with exact(strict=True):
            assert outcome(call) == expected and expected[0] is RuntimeError


@pytest.mark.parametrize("kind", ["embedding", "embedding_bag", "gather"])
def test_a_sparse_gradient_is_exact_however_it_is_used(device, kind):
    zero, values, index = telling(device)
    look_up = {
        "embedding": lambda table: F.embedding(index, table, sparse=True),
        "embedding_bag": lambda table: F.embedding_bag(index[:, None], table, sparse=True),
        "gather": lambda table: table.gather(0, index[:, None], sparse_grad=True),
    }[kind]
    table = zero.view(1, 1).requires_grad_()
    with exact(strict=True):
        look_up(table).backward(values[:, None])
        assert table.grad.is_sparse
        assert table.grad.to_dense().item() == table.grad.coalesce().values().item() == 7
        look_up(table).backward(values.flip(0)[:, None] / 2)
        torch.optim.SGD([table], lr=2).step()
    assert table.item() == -21


def test_adding_and_coalescing_agree_with_pytorch(device):
    torch.manual_seed(0)
    for sparse_dims in range(4):
        indices = torch.randint(3, (sparse_dims, 40), device=device)
        x = torch.sparse_coo_tensor(
            indices, torch.randn(40, *[3] * (3 - sparse_dims), device=device), (3, 3, 3)
        )
        dense = torch.randn(3, 3, 3, device=device)

        def results(x=x, dense=dense):
            sums = dense + x, dense.double().sub(x, alpha=0.3), dense.clone().add_(x, alpha=2)
            return x.coalesce(), x.to_dense(), (x + x).to_dense(), *sums

        expected = results()
        with exact(strict=True):
            torch.testing.assert_close(results(), expected, rtol=1e-5, atol=1e-5)
            # On a GPU, PyTorch refuses this one.
            found = dense.clone().mT.add_(x, alpha=2)
        torch.testing.assert_close(found, dense.mT + 2 * x.to_dense(), rtol=1e-5, atol=1e-5)
