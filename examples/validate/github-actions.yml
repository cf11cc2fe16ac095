# Copy this to .github/workflows/kernels.yml in a project that has a kassay.yaml.
name: kernels
on: [push, pull_request]

permissions:
  contents: read

jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true # this example keeps kassay in third_party/kassay

      - name: Build kassay
        run: |
          third_party/kassay/scripts/packages.sh install build
          make -C third_party/kassay
          echo "$PWD/third_party/kassay/build" >> "$GITHUB_PATH"

      - name: Validate
        run: kassay validate --out kassay-report

      - name: Show the report on the run's page
        if: ${{ !cancelled() && hashFiles('kassay-report/report.md') != '' }}
        # That page cannot show plots; the artifact has them.
        run: grep -v '^!\[' kassay-report/report.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kassay-report
          path: kassay-report
