from importlib.util import find_spec

from dubclf.support.errors import UserError


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UserError(
            f"This needs the `{extra}` extra ({', '.join(missing)}). In the checkout of dubclf, with the "
            "same Python, run:\n"
            f'  python -m pip install -e ".[{extra}]"'
        )
