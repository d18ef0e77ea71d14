"""The analyst: reads a request on stdin, and prints each item's deficit as the answer."""

import json
import os
import sys
from pathlib import Path

from count import CountError, read_count


def answer(request):
    if len(request["insumos"]) != 1:
        return {"situacao": "fora_do_escopo", "limites": "I work out deficits from exactly one stock count."}
    try:
        rows = read_count(Path(os.environ["ROTINA_EXCHANGE"], request["insumos"][0]["local"]))
    except CountError as error:
        return {"situacao": "impedido", "motivo": str(error)}
    counted = [row for row in rows if row.balance is not None and row.minimum is not None]
    left_out = [row.item for row in rows if row not in counted]
    short = [row for row in counted if row.balance < row.minimum]
    coverage = f"{len(counted)} of the count's {len(rows)} items."
    if left_out:
        coverage += f" Not examined, for lack of a balance or a minimum: {', '.join(left_out)}."
    return {
        "resultado": [{"item": row.item, "deficit": plain(row.minimum - row.balance)} for row in short],
        "cobertura": coverage,
        "conferencia": "Each deficit is the minimum less the balance, in exact decimal arithmetic.",
        "efeitos": "None. The count was only read.",
        "limites": "The count shows neither orders on their way nor prices.",
        "proximo_movimento": "Decide whether to buy." if short else "Nothing is short.",
    }


def plain(number):
    return int(number) if number == int(number) else float(number)


if __name__ == "__main__":
    print(json.dumps(answer(json.load(sys.stdin.buffer))))
