"""Every word that a phrase may hold, and the few plain tokens that the grammar sees in their place."""

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

# Tokens, then the other spellings that mean them: lower case, no accents, `_` between words.
_SPELLINGS = """
every: each cada a_cada todo toda todos todas todo_o toda_a todos_os todas_as
other:
every other: alternate alternating
every 2 day: dia_sim_dia_nao dia_sim_,_dia_nao em_dias_alternados
every 2 week: fortnightly every_fortnight semana_sim_semana_nao semana_sim_,_semana_nao
hourly: de_hora_em_hora once_an_hour once_per_hour uma_vez_por_hora
hourly at 0 minute: every_hour_on_the_hour
every day: daily everyday diariamente diario every_day_of_the_week
every day: once_a_day once_per_day once_daily uma_vez_por_dia uma_vez_ao_dia
every week: weekly semanalmente semanal once_a_week once_per_week uma_vez_por_semana
every month: monthly mensalmente mensal once_a_month once_per_month uma_vez_por_mes uma_vez_ao_mes
every year: yearly annually anualmente anual once_a_year once_per_year uma_vez_por_ano uma_vez_ao_ano
every 30 minute: half_-_hourly half_hourly
half hour: half_-_hour
quarter hour: quarter_-_hour
every minute: minutely once_a_minute once_per_minute de_minuto_em_minuto
every night: nightly
once: uma_vez
on clock: on_the_clock
at 0 minute: on_the_hour na_hora_cheia
at 30 minute: on_the_half_hour
at: @ as pelas
on: no na nos nas aos
in: em during durante
in: daqui_a daqui dentro_de
hence: from_now later
a: an ao
the: o os
of: de do da dos das
from:
for: por
to: - – — through thru
until: till til ate
before: para pras pra
past: after
between: entre
starting: desde beginning starting_from beginning_from a_partir_de a_partir_do
starting: a_partir_da a_partir_das comecando
and: e & + ;
,:
except: but_not excluding exceto menos
next: proximo proxima
coming: que_vem
this: este esta neste nesta nessa nesse essa esse this_coming
last: ultimo ultima final
2 th to last: penultimate penultimo penultima
end: fim
start: inicio comeco
now: agora
yesterday: ontem
today: hoje hj
today night: tonight
tomorrow: amanha tmrw tmr
overmorrow: day_after_tomorrow depois_de_amanha
am: a_._m_. a_._m
pm: p_._m_. p_._m
oclock: o_'_clock o_’_clock sharp em_ponto
noon: midday meio_-_dia meio_dia
midnight: meia_-_noite meia_noite
dawn: madrugada
morning: manha
afternoon: tarde
evening:
night: noite
every morning: mornings manhas
every afternoon: afternoons tardes
every evening: evenings
every night: nights noites
half: meia meio
quarter: quarters
second: seconds sec secs s segundo segundos segs
minute: minutes min mins m minuto minutos
hour: hours hr hrs h hs hora horas
day: days d dia dias
week: weeks wk wks w semana semanas
month: months mes meses
year: years yr yrs ano anos
weekday: workday week_day work_day working_day business_day dia_util dia_de_semana
weekdays: workdays week_days work_days working_days business_days dias_uteis dias_de_semana
weekend: fim_de_semana final_de_semana fim_-_de_-_semana
weekends: fins_de_semana finais_de_semana fins_-_de_-_semana
monday: mon seg segunda segunda_-_feira segunda_feira
tuesday: tue tues ter terca terca_-_feira terca_feira
wednesday: wed weds qua quarta quarta_-_feira quarta_feira
thursday: thu thur thurs qui quinta quinta_-_feira quinta_feira
friday: fri sex sexta sexta_-_feira sexta_feira
saturday: sat sab sabado
sunday: sun dom domingo
mondays: segundas segundas_-_feiras segundas_feiras
tuesdays: tercas tercas_-_feiras tercas_feiras
wednesdays: quartas quartas_-_feiras quartas_feiras
thursdays: quintas quintas_-_feiras quintas_feiras
fridays: sextas sextas_-_feiras sextas_feiras
saturdays: sabados
sundays: domingos
january: jan janeiro
february: feb fev fevereiro
march: mar marco
april: apr abr abril
may: mai maio
june: jun junho
july: jul julho
august: aug agosto
september: sep sept set setembro
october: oct out outubro
november: nov novembro
december: dec dezembro
th: st nd rd °
1 th: first primeiro primeira
3 th: third terceiro terceira
4 th: fourth quarto
5 th: fifth quinto
6 th: sixth sexto
7 th: seventh setimo
8 th: eighth oitavo
9 th: ninth nono
10 th: tenth decimo
11 th: eleventh
12 th: twelfth
13 th: thirteenth
14 th: fourteenth
15 th: fifteenth
16 th: sixteenth
17 th: seventeenth
18 th: eighteenth
19 th: nineteenth
22 th: twenty_-_second
20 th: twentieth
30 th: thirtieth
"""

_UP_TO_NINETEEN = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen",
    "zero um/uma dois/duas tres quatro cinco seis sete oito nove dez onze doze treze catorze/quatorze quinze "
    "dezesseis/dezasseis dezessete/dezassete dezoito dezenove/dezanove",
)
_TENS = (
    "twenty thirty forty fifty sixty seventy eighty ninety",
    "vinte trinta quarenta cinquenta sessenta setenta oitenta noventa",
)

NUMBERS = {
    name: number
    for names in _UP_TO_NINETEEN
    for number, spellings in enumerate(names.split())
    for name in spellings.split("/")
} | {name: 10 * tens for names in _TENS for tens, name in enumerate(names.split(), 2)}


def _meanings() -> dict[str, list[str]]:
    meanings = {name: [str(number)] for name, number in NUMBERS.items()}
    for line in _SPELLINGS.strip().splitlines():
        tokens, _, spellings = line.partition(":")
        for spelling in spellings.split():
            meanings[spelling] = tokens.split()
        if " " not in tokens:
            meanings[tokens] = [tokens]
    return meanings


MEANINGS = _meanings()
LONGEST_SPELLING = 5
