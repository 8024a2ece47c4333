"""Simulate a lender's raw export of two years of loans, and that of the month after.

    python examples/loan_export.py FOLDER

No person in it is real. It has the usual traps: keys, customers with several loans, text,
gaps, and a fee that is only charged after a default. In the last month the lender opens a broker
channel, which brings riskier loans and often no income.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

N_CUSTOMERS, N_LOANS = 5000, 12_500

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

customer = rng.integers(N_CUSTOMERS, size=N_LOANS)
income = rng.lognormal(10.7, 0.45, N_CUSTOMERS).round(-2)[customer]
habit = rng.normal(size=N_CUSTOMERS)[customer]  # which the lender sees only in part
is_new = np.arange(N_LOANS) >= 0.88 * N_LOANS
days = np.sort(np.where(is_new, rng.integers(731, 762, N_LOANS), rng.integers(731, size=N_LOANS)))
is_broker = is_new & (rng.random(N_LOANS) < 0.3)
loans = pd.DataFrame(
    {
        "loan_id": [f"L{100_000 + k}" for k in range(N_LOANS)],
        "customer_id": [f"C{k:05}" for k in customer],
        "issued": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"),
        "amount": rng.lognormal(9, 0.6, N_LOANS).round(-2),
        "income": np.where(rng.random(N_LOANS) < np.where(is_broker, 0.7, 0.06), np.nan, income),
        "card_use": expit(0.6 * habit + rng.normal(-0.3, 0.9, N_LOANS)).round(2),
        "late_payments": rng.poisson(np.exp(0.7 * habit - 1.2)),
        "home": rng.choice(["mortgage", "own", "rent"], N_CUSTOMERS, p=[0.4, 0.2, 0.4])[customer],
        "purpose": rng.choice(["business", "car", "debt", "repairs"], N_LOANS),
        "channel": np.where(is_broker, "broker", rng.choice(["branch", "web"], N_LOANS)),
    }
)
risk = (
    -5.2
    + 0.5 * habit
    + 2.6 * (loans["card_use"] > 0.7)
    + 0.6 * loans["late_payments"].clip(upper=4)
    + 1.3 * np.log(loans["amount"] / income / 0.2)
    + 1.5 * (loans["purpose"].eq("business") & loans["home"].eq("rent"))
    + 1.2 * is_broker
)
is_default = rng.random(N_LOANS) < expit(risk)
loans["recovery_fee"] = (is_default * 0.02 * loans["amount"]).round(2)
loans["status"] = np.where(is_default, "default", "repaid")

loans[~is_new].to_csv(folder / "export.csv", index=False)
loans[is_new].to_csv(folder / "january.csv", index=False)
