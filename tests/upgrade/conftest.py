from tests.e2e.conftest import coordinator, debian, fleet, folder, image, kernels, stocked  # noqa: F401
