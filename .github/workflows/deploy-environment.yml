# Checks one environment of wrangler.toml, deploys it with its secrets, then runs the smoke check on it.
name: Deploy one environment

on:
  workflow_call:
    inputs:
      environment:
        type: string
        required: true

permissions:
  contents: read

jobs:
  deploy:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment:
      name: ${{ inputs.environment }}
      url: ${{ steps.deploy.outputs.url }}
    env:
      ENVIRONMENT: ${{ inputs.environment }}
      RELEASE: ${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      # Pinned, so that a new lint in a later Rust cannot block a deploy.
      - run: rustup default 1.95.0 && rustup component add clippy rustfmt
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/a2a-edge
            ~/.cargo/registry
            target
          key: deploy-${{ hashFiles('Cargo.lock', 'scripts/**') }}
          restore-keys: deploy-

      # Installs and compiles before any secret is in the environment.
      - run: scripts/build

      - name: Gather the Worker's secrets
        env:
          JWT_SECRET: ${{ secrets.JWT_SECRET }}
          JWT_SECRET_PREVIOUS: ${{ secrets.JWT_SECRET_PREVIOUS }}
          API_KEYS: ${{ secrets.API_KEYS }}
          AGENT_SECRETS: ${{ secrets.AGENT_SECRETS || '{}' }}
        run: |
          : "${JWT_SECRET:?This environment needs the secret JWT_SECRET.}"
          # jq's own message would quote the value.
          jq -n '((env.AGENT_SECRETS | fromjson? | objects) // error("AGENT_SECRETS is not a JSON object"))
            + (env | {JWT_SECRET, JWT_SECRET_PREVIOUS, API_KEYS} | with_entries(select(.value != "")))
          ' > "$RUNNER_TEMP/secrets.json"

      - name: Check the settings
        run: scripts/check --env "$ENVIRONMENT" --secrets-file "$RUNNER_TEMP/secrets.json"

      - id: deploy
        name: Deploy
        env:
          CLOUDFLARE_API_TOKEN: ${{ secrets.CLOUDFLARE_API_TOKEN }}
          CLOUDFLARE_ACCOUNT_ID: ${{ secrets.CLOUDFLARE_ACCOUNT_ID }}
          WRANGLER_OUTPUT_FILE_PATH: ${{ runner.temp }}/wrangler.jsonl
          URL: ${{ vars.URL }}
        run: |
          npx wrangler deploy --env "$ENVIRONMENT" --secrets-file "$RUNNER_TEMP/secrets.json" --var "RELEASE:$RELEASE"
          workers_dev=$(jq -rs '[.[].targets[]? | select(startswith("https://"))][0] // ""' "$WRANGLER_OUTPUT_FILE_PATH")
          echo "url=${URL:-$workers_dev}" >> "$GITHUB_OUTPUT"

      - name: Smoke check
        env:
          JWT_SECRET: ${{ secrets.JWT_SECRET }}
          URL: ${{ steps.deploy.outputs.url }}
        run: scripts/smoke "${URL:?This Worker has no workers.dev address, so set the variable URL.}" --release "$RELEASE" --wait 120
