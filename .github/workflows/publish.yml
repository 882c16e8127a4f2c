# Publishes the npm package for a tag such as v1.2.3, once the tests pass. See docs/package.md.
name: Publish

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: npm
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - name: Compare the tag with the version
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - run: rustup default 1.95.0
      # Installs and compiles before the token is in the environment.
      - run: scripts/build
      - name: Publish
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          # npm's provenance must find this repository in the package.
          npm pkg set repository="git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          if [[ $GITHUB_REF_NAME == *-* ]]; then tag=next; else tag=latest; fi
          npm publish --provenance --access public --tag "$tag"
