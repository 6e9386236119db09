"""GUARD (Kim, Lee and Shim, arXiv 2609.27399). docs/guard.md lists where we choose or depart."""
