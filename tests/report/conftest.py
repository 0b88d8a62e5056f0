import pytest

import churnlens as cl
from tests.report import samples


@pytest.fixture(scope="package")
def jobs():
    scored = samples.customers()
    log = cl.OrderLog(samples.orders(), "who", "day", "amount")
    return {
        "fit": cl.study(samples.table(), "churned", model="linear", **samples.MONEY),
        "odd names": cl.study(samples.oddly_named(), "churned", model="linear"),
        "orders": log.study("30d", model="linear", margin=0.4, offer_cost=1, save_rate=0.3),
        "evaluate": cl.compare(
            scored["churned"], {"risk": scored["risk"], samples.MARKUP: scored["calls"]}, payoff="tp=45,fp=-15,tn=1"
        ),
        "campaign": cl.campaign(samples.campaign(), outcome="churned", score="risk", value=200, offer_cost=15),
    }


@pytest.fixture(scope="package")
def reports(jobs):
    return {name: job.report() for name, job in jobs.items()}
