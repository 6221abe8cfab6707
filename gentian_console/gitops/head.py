"""Released names. The code is in checkout.py."""

from gentian_console.gitops.checkout import Checkout

Head = Checkout
