"""Alpaca: US stocks, ETFs and spot crypto, long only and with cash only."""
