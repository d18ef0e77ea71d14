"""The buyer: reads an answer on stdin, adds a plan to Plano.md, and prints how it used the answer."""

import json
import sys


def use(answer):
    if answer["situacao"] != "resultado_disponivel" or not answer["cobertura"]:
        return {"situacao": "recusado", "motivo": "It does not give the deficits and what was examined."}
    lines = [f"- [ ] {each['item']}: {each['deficit']}" for each in answer["resultado"]]
    section = [
        f"## {answer['pedido']} r{answer['revisao']}",
        "\n".join(lines) or "Nothing is short.",
        f"Examined: {answer['cobertura']} {answer['limites']}",
    ]
    with open("Plano.md", "a", encoding="utf-8") as plan:
        plan.write("\n\n".join(section) + "\n\n")
    return {"situacao": "usado", "uso": f"Put {len(lines)} item(s) in Plano.md. Nothing was bought."}


if __name__ == "__main__":
    print(json.dumps(use(json.load(sys.stdin.buffer))))
