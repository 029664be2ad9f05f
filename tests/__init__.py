"""A regular package, or the `tests` package that marginaleffects installs would hide this one."""
