COMPOSE ?= docker compose

.PHONY: up down

up: ## Start the system in containers and print its addresses (AGENTS=n scales the workers)
	@$(COMPOSE) ps >/dev/null || { echo "This needs Docker with Compose 2.24 or newer." \
		"Without it: make setup && .venv/bin/folkmoot up" >&2; exit 1; }
	@echo "With no endpoint set, the first start downloads a model: $(COMPOSE) logs -f model" >&2
	$(COMPOSE) up --build --detach --wait $(if $(AGENTS),--scale agent=$(AGENTS))
	@echo "Console  http://$$($(COMPOSE) port gateway 8700)"
	@echo "Jaeger   http://$$($(COMPOSE) port jaeger 16686)"
	@echo "Redis    redis://$$($(COMPOSE) port redis 6379)/0 (FOLKMOOT_REDIS_URL, for commands)"

down: ## Stop the containers; runs and models stay in their volumes
	$(COMPOSE) down
