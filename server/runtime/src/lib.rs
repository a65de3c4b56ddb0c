//! The store, settings, catalog, call path, approvals, agents and skills.
