rules:
  - name: customers confirm their own address
    when: tool == "change_address"
    action: confirm
  - name: staff approve refunds
    when: tool == "refund"
    action: review
    editable: [cents]
