# Paths start at the root of the repository. docs/features.md walks through this file.
name: fraud
model: examples/fraud/model.json
window:
  recent: PARTITION BY card ORDER BY time RANGE BETWEEN INTERVAL 10 MINUTES PRECEDING AND CURRENT ROW
  earlier: PARTITION BY card ORDER BY time RANGE BETWEEN INTERVAL 1 DAY PRECEDING AND CURRENT ROW EXCLUDE CURRENT ROW
derive:
  payments: count(*) OVER recent
  spent: sum(amount) OVER recent
  countries: count(DISTINCT country) OVER recent
  pause: epoch(time) - max(epoch(time)) OVER earlier
  unusual: amount / nullif(avg(amount) OVER earlier, 0)
where: kind = 'payment'
select: id, card, country, payments, prediction AS score
route: alerts.{country} when score > 0.9
serve: fraud.check
