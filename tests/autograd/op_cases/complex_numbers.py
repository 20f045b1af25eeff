"""The cases of the ops on complex numbers. Each goes from real inputs to a real result."""

from tests.autograd.op_cases.table import apart, case, dominant, invertible, positive, real


def parts(m, z):
    return m.stack([z.real, z.imag])


def eig(m, a):
    """The eigenpairs are sorted, since their order is not the same in each library."""
    values, vectors = m.linalg.eig(a)
    order = m.argsort(values.real)
    return (m.abs(vectors) ** 2 * values.real)[:, order]


def transform(name, shapes, *arguments):
    def formula(m, x, y):
        z = x + y if name.startswith(("rfft", "ihfft")) else x + 1j * y
        out = getattr(m.fft, name)(z, *arguments)
        return out if name.startswith(("irfft", "hfft")) else parts(m, out)

    return case(f"{name}-{arguments}", formula, f"{shapes},{shapes}")


CASES = [
    case("conj", lambda m, x, y: parts(m, m.conj(x + 1j * y) * (x - 2j)), "ab,b"),
    case("angle", lambda m, x, y: m.angle(x + 1j * y), "ab,b", positive, real),
    case("abs-complex", lambda m, x, y: m.abs(x + 1j * y), "ab,b", apart, real),
    case("eig", eig, "bb", dominant),
    case("eigvals", lambda m, a: m.sum(m.abs(m.linalg.eigvals(a)), -1), "abb", invertible),
    transform("fft", "ac"),
    transform("fft", "3b", 5, 0, "ortho"),
    transform("ifft", "a4", 3, -1, "forward"),
    transform("rfft", "a4"),
    transform("rfft", "5b", None, 0, "ortho"),
    transform("irfft", "a3"),
    transform("irfft", "4b", 5, 0, "forward"),
    transform("hfft", "a3"),
    transform("ihfft", "a5"),
    transform("fft2", "abc"),
    transform("rfftn", "a34", (4, 3), (0, 2)),
    transform("irfft2", "a3"),
]
