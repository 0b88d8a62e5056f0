"""Whom to contact, whom to hold back, and what the campaign earned."""

from churnlens.action.contacts import DEFAULT_HOLDOUT, ContactList, contact_list, holdout_share
from churnlens.action.identity import read_ids

__all__ = ["DEFAULT_HOLDOUT", "ContactList", "contact_list", "holdout_share", "read_ids"]
