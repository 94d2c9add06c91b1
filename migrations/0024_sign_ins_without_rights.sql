-- Every browser of a person has the rights of their latest sign-in, which `people` keeps.
ALTER TABLE sign_ins DROP role, DROP groups, DROP agents, DROP tenants;
