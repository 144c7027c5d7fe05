"""The word-detector pipeline of Fang et al. 2015, one module a stage. docs/melm.md describes it."""
