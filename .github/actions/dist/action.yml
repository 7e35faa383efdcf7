name: Build and pack
description: Builds the downloads for this runner's platform, tries the wheel and uploads them.

inputs:
  name:
    description: The name of the uploaded artifact.
    required: true
  lambda-package:
    description: A ready eksmith-drainer.zip. Without it, the package is built here.
    default: ""

runs:
  using: composite
  steps:
    - name: Install Rust and find Python in the container
      if: runner.os == 'Linux'
      shell: bash
      run: |
        curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
        printf '%s\n' "$HOME/.cargo/bin" /opt/python/cp312-cp312/bin >> "$GITHUB_PATH"
    - if: runner.os != 'Linux'
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
    - name: Build and pack
      shell: bash
      env:
        LAMBDA_PACKAGE: ${{ inputs.lambda-package }}
        # Spares Windows an assembler for the TLS library.
        AWS_LC_SYS_PREBUILT_NASM: "1"
      run: |
        rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
        python xtask/dist.py ${LAMBDA_PACKAGE:+--lambda-package "$LAMBDA_PACKAGE"}
    - name: Try the wheel
      shell: bash
      run: |
        python -m pip install --no-index target/dist/*.whl
        eksmith validate -f examples/basic.yaml
        if [ "$GITHUB_REF_TYPE" = tag ]; then
          test "$(eksmith --version)" = "eksmith ${GITHUB_REF_NAME#v}"
        fi
    - uses: actions/upload-artifact@v5
      with:
        name: ${{ inputs.name }}
        path: target/dist/
        if-no-files-found: error
